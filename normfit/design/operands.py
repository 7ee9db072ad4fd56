"""What a table says about the columns of an expression."""

from collections.abc import Collection, Iterator

from normfit.design.binding import Holds
from normfit.design.expressions import Node
from normfit.design.levels import are_short_codes, spelling_key
from normfit.errors import InputError, Notice, listing, quoted
from normfit.table.cells import sorted_levels
from normfit.table.reader import Doubt
from normfit.table.table import Table


def holds(table: Table, option: str, name: str) -> Holds:
    kind = table.type(name).kind
    if kind == "empty":
        _require_count(table)
        raise InputError(f"{option}: column '{name}' has no values.")
    if kind == "text":
        return "text"
    return "dates" if kind == "date" else "numbers"


def code_columns(table: Table, bound: Node) -> frozenset[str]:
    """The text columns whose levels are short codes, in which case matters. Later rows must confirm it."""
    names = (node.text for node in bound.walk() if node.kind == "category")
    return frozenset(name for name in names if are_short_codes(_levels(table, name)))


def unseen_levels(table: Table, bound: Node, option: str) -> Iterator[Notice]:
    """Text that no row holds is likely a slip."""
    codes = code_columns(table, bound)
    decimal = "," if table.has_decimal_commas else "."
    for column, *choices in (node.operands for node in bound.walk() if node.kind == "in"):
        name = column.text
        levels = _levels(table, name)
        keys = {spelling_key(level, decimal, keeps_case=name in codes) for level in levels}
        unseen = [one.text for one in choices if spelling_key(one.text, decimal, keeps_case=name in codes) not in keys]
        if unseen and not table.type(name).has_many_levels:  # past that, the census no longer lists them all
            _require_count(table)
            message = f"{option}: {name} is never {listing(map(quoted, unseen))}."
            yield Notice("unseen_category", f"{message} Its levels are {listing(sorted_levels(levels))}.", (name,))


def _levels(table: Table, name: str) -> Collection[str]:
    return table.census.column(table.position[name]).levels


def _require_count(table: Table) -> None:
    if not table.is_counted:
        raise Doubt("count all rows")
