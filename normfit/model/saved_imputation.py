"""The means and shares of --impute, to and from a saved model."""

import math
from dataclasses import replace

from normfit.design.encoding import Encoding
from normfit.design.imputation import Imputation
from normfit.model import schema

_SHARE_TOLERANCE = 1e-9  # far above the rounding of shares that sum to 1


def dump_imputation(encoding: Encoding) -> schema.Imputation | None:
    if (imputation := encoding.imputation) is None:
        return None
    return schema.Imputation(dict(imputation.means), {name: dict(one) for name, one in imputation.shares.items()})


def load_imputation(saved: schema.Imputation | None, encoding: Encoding) -> Encoding:
    """Raises ValueError if it does not fit the encoding."""
    if saved is None:
        return encoding
    if saved.means.keys() != set(encoding.numeric_features) or saved.shares.keys() != encoding.levels.keys():
        raise ValueError
    for name, shares in saved.shares.items():
        if not shares.keys() <= set(encoding.levels[name]) or abs(math.fsum(shares.values()) - 1) > _SHARE_TOLERANCE:
            raise ValueError
    return replace(encoding, imputation=Imputation(saved.means, saved.shares))
