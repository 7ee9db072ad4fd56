"""A model fitted with --impute fills in the new rows that it is given, and says so."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from normfit.design.encoding import Encoding
from normfit.design.imputation import MISSING_LEVEL
from normfit.design.levels import LevelFinder
from normfit.design.survey import MissingValues
from normfit.errors import Notice, counted, listing
from normfit.table.block import Block
from normfit.table.cells import BLANK_LEVEL

_MOST_NAMED = 1_000  # levels remembered for a warning


@dataclass(frozen=True)
class Filled:
    missing: MissingValues = field(default_factory=MissingValues)  # unseen levels included
    unseen_levels: frozenset[tuple[str, str]] = frozenset()

    def __add__(self, other: "Filled") -> "Filled":
        has_room = len(self.unseen_levels) < _MOST_NAMED
        unseen = self.unseen_levels | other.unseen_levels if has_room else self.unseen_levels
        return Filled(self.missing + other.missing, unseen)

    def notices(self) -> Iterator[Notice]:
        if not self.missing.rows:
            return
        by_column = listing(f"{name} {count:,}" for name, count in self.missing.by_column.most_common())
        message = f"Filled in {counted(self.missing.rows, 'row')} from the training rows (by column: {by_column})."
        if self.unseen_levels:
            levels = listing(f"{name}={level}" for name, level in sorted(self.unseen_levels))
            message += f" Levels that the fit never saw count as missing: {levels}."
        yield Notice("imputed", message, tuple(self.missing.by_column))


def filled_in(
    encoding: Encoding, finders: Mapping[str, LevelFinder], block: Block, *, with_target: bool
) -> tuple[Block, Filled]:
    """With its derived columns. A level that is still missing gets the training shares in the design."""
    imputation = encoding.imputation
    assert imputation
    found = {name: block.levels[name].renamed(finders[name]) for name in imputation.shares}
    known = {name: finders[name].levels for name in found}
    unseen = {(name, one) for name in found for one in found[name].names if one not in known[name]}
    in_levels = replace(block, levels={**block.levels, **found})
    missing, _ = MissingValues.find(_without_levels(in_levels, unseen), set(encoding.required))

    # An expression compares a cell as it is written, whether or not the fit saw that level.
    as_written = {name: block.levels[name].filled(MISSING_LEVEL) for name in encoding.text_features}
    whole = replace(imputation.with_means(block), levels={**block.levels, **as_written})
    whole = encoding.with_derived(whole, with_target=with_target)
    if with_target and encoding.target.column in whole.slots:  # a score never rests on a value that was filled in
        numbers = whole.numbers.copy()
        numbers[whole.slots[encoding.target.column]] = encoding.with_derived(block).column(encoding.target.column)
        whole = replace(whole, numbers=numbers)
    elif with_target:
        target = encoding.target.column
        labels = encoding.with_derived(block).levels[target]
        found[target] = labels.renamed(finders[target])
    whole = imputation.with_known_levels(replace(whole, levels={**whole.levels, **found}), known)
    return whole, Filled(missing, frozenset(pair for pair in unseen if pair[1] != BLANK_LEVEL))


def _without_levels(block: Block, unseen: set[tuple[str, str]]) -> Block:
    levels = dict(block.levels)
    for name in {name for name, _ in unseen}:
        levels[name] = levels[name].renamed({one: one for one in levels[name].names if (name, one) not in unseen}.get)
    return replace(block, levels=levels)
