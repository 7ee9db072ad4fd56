"""--where: the rows that a fit is given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from normfit.design.binding import bind, require_condition
from normfit.design.evaluation import Evaluation
from normfit.design.expressions import Node
from normfit.design.operands import code_columns, holds, unseen_levels
from normfit.design.survey import LeftOut, MissingValues
from normfit.design.terms import parse_columns
from normfit.errors import Notice
from normfit.table.block import Block, Locator, Use
from normfit.table.cells import BLANK_LEVEL
from normfit.table.missing import Missing
from normfit.table.table import Table

_OPTION = "--where"


@dataclass(frozen=True)
class Filter:
    text: str  # canonical
    condition: Node  # bound
    columns: frozenset[str]
    own_uses: Sequence[Use]  # that nothing else in the fit has
    codes: frozenset[str]
    with_blanks: Mapping[str, Missing]  # the categories that the fit reads with levels for their missing cells
    decimal: str
    notices: Sequence[Notice]

    @classmethod
    def of(cls, text: str, table: Table, uses: Sequence[Use]) -> "Filter":
        """Beside the `uses` of the rest of the fit."""
        typed = parse_columns(text, table.finder, _OPTION)
        require_condition(typed, _OPTION)
        condition = bind(typed, partial(holds, table, _OPTION), _OPTION)
        return cls(
            text=str(typed),
            condition=condition,
            columns=frozenset(condition.names),
            own_uses=list(_further_uses(condition.names, table, uses)),
            codes=code_columns(table, condition),
            with_blanks={use.column: table.missing(use.column) for use in uses if use.role == "category with blank"},
            decimal="," if table.has_decimal_commas else ".",
            notices=list(unseen_levels(table, condition, _OPTION)),
        )

    def apply(self, block: Block, locate: Locator) -> tuple[Block, LeftOut]:
        """The rows that pass, without the columns that were read for the filter alone."""
        judged = self._own_columns(block)
        fix = "Rule such rows out with another condition of --where, joined by 'and'."
        verdicts = Evaluation(judged, self.codes, self.decimal).checked(self.condition, locate, fix)
        missing, _ = MissingValues.find(judged.keep(np.isnan(verdicts)))
        return self._without_own_uses(block).keep(verdicts == 1), LeftOut(missing, filtered=int((verdicts == 0).sum()))

    def _own_columns(self, block: Block) -> Block:
        levels = {}
        for name in (node.text for node in self.condition.walk() if node.kind == "category"):
            levels[name] = block.levels[name]
            if name in self.with_blanks:
                levels[name] = levels[name].renamed(partial(_unless_missing, self.with_blanks[name]))
        numeric = [name for name in block.slots if name in self.columns]
        return replace(_with_numbers(block, numeric), levels=levels, sparse=None)

    def _without_own_uses(self, block: Block) -> Block:
        categories = {use.column for use in self.own_uses if use.role == "category"}
        numeric = {use.column for use in self.own_uses} - categories
        if numeric:
            block = _with_numbers(block, [name for name in block.slots if name not in numeric])
        return replace(block, levels={name: one for name, one in block.levels.items() if name not in categories})


def _further_uses(names: Sequence[str], table: Table, uses: Sequence[Use]) -> Iterator[Use]:
    numeric = {use.column for use in uses if use.role in ("number", "date")}
    categories = {use.column for use in uses if use.role not in ("number", "date")}
    for name in names:
        type = table.type(name)
        if type.kind == "text":
            if name not in categories:
                yield Use(name, "category")
        elif name not in numeric:
            yield Use(name, "date") if type.kind == "date" else Use(name, "number", type.scaled)


def _with_numbers(block: Block, names: Sequence[str]) -> Block:
    numbers = block.numbers[[block.slots[name] for name in names]]
    return replace(block, numbers=numbers, slots={name: slot for slot, name in enumerate(names)})


def _unless_missing(missing: Missing, level: str) -> str | None:
    return None if level == BLANK_LEVEL or missing.among_levels(level) else level
