"""Seeded input files for the benchmark. Each is written once and then reused."""

import numpy as np
import pandas as pd

ROWS_AT_A_TIME = 100_000


def _write(path, rows, make, digits=6):
    with open(path, "w") as stream:
        for start in range(0, rows, ROWS_AT_A_TIME):
            frame = make(min(ROWS_AT_A_TIME, rows - start))
            frame.round(digits).to_csv(stream, index=False, header=start == 0)


def _frame(features, target):
    return pd.DataFrame(features).add_prefix("f").assign(y=target)


def regression(path, random, rows, columns, levels=0):
    weights, effects = random.normal(size=columns), random.normal(size=levels or 1)

    def make(count):
        features, group = random.normal(size=(count, columns)), random.integers(levels or 1, size=count)
        frame = _frame(features, 3 + features @ weights + effects[group] + random.normal(size=count))
        if levels:
            frame.insert(0, "group", np.char.add("g", group.astype(str)))
            frame["f0"] = frame["f0"].mask(random.random(count) < 0.02)
        return frame

    _write(path, rows, make)


def instruments(path, random, rows, columns, groups):
    """Each instrument has its own weights, and its rows are scattered through the file."""
    weights = random.normal(size=(groups, columns))

    def make(count):
        features, group = random.normal(size=(count, columns)), random.integers(groups, size=count)
        frame = _frame(features, (features * weights[group]).sum(axis=1) + random.normal(size=count))
        frame.insert(0, "instrument", np.char.add("i", group.astype(str)))
        return frame

    _write(path, rows, make)


def two_classes(path, random, rows, columns, raw_scales=False, curved=False):
    """The classes overlap. Raw scales run from 0.01 to 1,000, with offsets to match."""
    weights = random.normal(size=columns) / np.sqrt(columns)
    scales = 10 ** random.uniform(-2, 3, columns) if raw_scales else np.ones(columns)

    def make(count):
        features = random.normal(size=(count, columns))
        score = features @ weights + 0.5 * random.normal(size=count)
        if curved:
            score += features[:, 0] * features[:, 1] + np.sin(2 * features[:, min(2, columns - 1)])
        return _frame((features + 3 * raw_scales) * scales, np.where(score > 0, 1, -1))

    _write(path, rows, make)


def many_classes(path, random, rows, columns, classes):
    weights = random.normal(size=(columns, classes)) / np.sqrt(columns)

    def make(count):
        features = random.normal(size=(count, columns))
        return _frame(features, (features @ weights + 0.3 * random.normal(size=(count, classes))).argmax(axis=1))

    _write(path, rows, make)


def sparse(path, random, rows, columns, per_row):
    """LIBSVM text with rows of length 1, as documents are."""
    weights = random.normal(size=columns)
    with open(path, "w") as stream:
        for _ in range(rows):
            places, values = np.unique(random.integers(columns, size=per_row)), random.random(per_row)
            values = values[: len(places)] / np.linalg.norm(values[: len(places)])
            label = 1 if values @ weights[places] + 0.3 * random.normal() > 0 else -1
            pairs = " ".join(f"{place + 1}:{value:.6f}" for place, value in zip(places, values, strict=True))
            stream.write(f"{label} {pairs}\n")


def one_hot(path, random, rows, groups, levels):
    """LIBSVM text shaped like the census set a9a: a few categories, each with common and rare levels."""
    shares = random.dirichlet(np.full(levels, 0.7), groups)
    places = np.column_stack([group * levels + random.choice(levels, rows, p=shares[group]) for group in range(groups)])
    score = random.normal(size=groups * levels)[places].sum(axis=1)
    score += 0.8 * score.std() * random.normal(size=rows)
    with open(path, "w") as stream:
        for is_high, row in zip(score > np.quantile(score, 0.76), places, strict=True):
            stream.write(("+1 " if is_high else "-1 ") + " ".join(f"{place + 1}:1" for place in row) + "\n")
