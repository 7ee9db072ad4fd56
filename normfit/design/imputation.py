"""--impute: what stands in for a missing feature. It is learnt from the training rows, and saved with the model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from normfit import limits
from normfit.numerics.arrays import Bools, Floats, Ints
from normfit.table.block import Block

MISSING_LEVEL = "(missing)"
_BYTES_PER_CELL = 64  # of the arrays that `with_shares` holds at its peak

Cells = tuple[Ints, Ints, Floats]  # the rows, columns and values of a term's non-zero cells, by row


@dataclass(frozen=True)
class Imputation:
    """Empty until it has been learnt."""

    means: Mapping[str, float] = field(default_factory=dict)
    # For each category, the levels that a missing one stands for. A level for missing cells has the whole share.
    shares: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def with_means(self, block: Block) -> Block:
        is_missing = np.isnan(block.numbers)
        if not is_missing.any():
            return block
        means = np.array([self.means.get(name, np.nan) for name in sorted(block.slots, key=block.slots.__getitem__)])
        return replace(block, numbers=np.where(is_missing, means[:, None], block.numbers))

    def with_known_levels(self, block: Block, known: Mapping[str, Collection[str]]) -> Block:
        """Any other level becomes missing, and a missing one takes the level that has the whole share, if one has."""
        levels = dict(block.levels)
        for name, shares in self.shares.items():
            levels[name] = levels[name].renamed({one: one for one in levels[name].names if one in known[name]}.get)
            if len(shares) == 1:
                levels[name] = levels[name].filled(next(iter(shares)))
        return replace(block, levels=levels)

    def shares_of(self, name: str, levels: Sequence[str]) -> Floats:
        return np.array([self.shares[name].get(level, 0.0) for level in levels])

    def without(self, left_out: Collection[tuple[str, str]]) -> "Imputation":
        """The shares of these columns' levels go to the other levels, where there are any."""
        shares = dict(self.shares)
        for name in {name for name, _ in left_out}:
            rest = {level: share for level, share in shares[name].items() if (name, level) not in left_out}
            shares[name] = as_shares(rest) or shares[name]
        return replace(self, shares=shares)


def as_shares(counts: Mapping[str, float]) -> dict[str, float]:
    total = sum(counts.values())
    return {level: count / total for level, count in sorted(counts.items())}


def with_shares(cells: Cells, codes: Ints, is_missing: Bools, shares: Floats) -> Cells:
    """The product of some cells and one more category, given each cell's level. A missing one has every level."""
    rows, columns, values = cells
    repeats = np.where(is_missing, len(shares), codes >= 0)
    job = f"Giving {int(is_missing.sum()):,} rows the shares of {len(shares):,} levels"
    limits.require_memory(_BYTES_PER_CELL * int(repeats.sum()), job, "Predict fewer rows at a time.")
    sources = np.repeat(np.arange(len(rows)), repeats)
    codes, values, is_shared = codes[sources], values[sources], is_missing[sources]
    codes[is_shared] = np.tile(np.arange(len(shares)), int(is_missing.sum()))
    values[is_shared] *= shares[codes[is_shared]]
    return rows[sources], columns[sources] * len(shares) + codes, values
