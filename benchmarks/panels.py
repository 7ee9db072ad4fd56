"""Seeded panels of workers and firms, for the jobs of --absorb."""

import numpy as np
import pandas as pd

FEATURES = 3


def workers(path, random, count, firms, years, moves=1.0, reach=None, jobs=0):
    """Each year a share `moves` of the workers change firm: to one within `reach` on a ring, or else to any.

    With `jobs`, each row has one of so many job titles too. The features are correlated with the effects.
    """
    firm = np.empty((count, years), int)
    firm[:, 0] = random.integers(firms, size=count)
    for year in range(1, years):
        steps = random.integers(-reach, reach + 1, count) if reach else random.integers(firms, size=count)
        firm[:, year] = (firm[:, year - 1] + steps * (random.random(count) < moves)) % firms
    rows = count * years
    levels = {"worker": np.repeat(np.arange(count), years), "firm": firm.ravel(), "year": np.arange(rows) % years}
    if jobs:
        levels["job"] = random.integers(jobs, size=rows)
    effects = sum(random.normal(size=codes.max() + 1)[codes] for codes in levels.values())
    features = random.normal(size=(rows, FEATURES)) + 0.5 * effects[:, None]
    target = features @ random.normal(size=FEATURES) + effects + random.normal(size=rows)
    frame = pd.concat([pd.DataFrame(levels) + 1, pd.DataFrame(features).add_prefix("f")], axis=1).assign(y=target)
    frame.round(6).to_csv(path, index=False)
