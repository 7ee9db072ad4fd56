"""How each column is read: as numbers, dates, a category or labels."""

from collections.abc import Mapping
from dataclasses import dataclass

from normfit.design.binding import Holds
from normfit.design.defaults import doubt_empty_columns
from normfit.design.encoding import Column
from normfit.design.expressions import Node
from normfit.design.operands import holds
from normfit.design.terms import Factor, Term
from normfit.errors import InputError, quoted
from normfit.table.block import Role, Use
from normfit.table.cells import numeral
from normfit.table.table import Table


@dataclass(frozen=True)
class Roles:
    table: Table
    categorical: frozenset[str]
    is_regression: bool
    has_labels: bool  # the target holds classes

    def is_category(self, name: str) -> bool:
        is_text = self.table.type(name).kind == "text"
        return is_text or name in self.categorical or self.table.is_declared_categorical(name)

    def require_numbers(self, name: str, purpose: str, fix: str = "") -> None:
        kind = self.table.type(name).kind
        if not self.is_category(name) and kind != "date":
            return
        doubt_empty_columns(self.table)
        holds = "dates" if kind == "date" else "categories"
        if kind == "text":
            levels = self.table.census.column(self.table.position[name]).levels
            example = min((level for level in levels if not numeral(level)), default=None)
            holds = "text" if example is None else f"text, such as {quoted(example)}"
        raise InputError(f"{purpose} needs numbers, but column '{name}' holds {holds}.{fix}")

    def _column(self, name: str, role: Role) -> Column:
        type = self.table.type(name)
        missing, general = self.table.missing(name), self.table.missing_by_name[None]
        return Column(
            role=role,
            unit=type.unit if role == "number" else "",
            scaled=type.scaled and role == "number",
            missing=tuple(sorted(missing.added - general.added)),
            not_missing=tuple(sorted(missing.kept_by_name if role in ("number", "date") else missing.kept)),
        )

    def target(self, name: str) -> Column:
        type = self.table.type(name)
        if not self.has_labels:
            fix = " Name another with --target, or classify with --family binomial or normfit svm."
            if not self.is_regression:
                fix = " Name another with --target, or leave out --epsilon to classify."
            self.require_numbers(name, "The target", fix)
            return self._column(name, "number")
        if name in self.categorical:
            return self._column(name, "category with blank")
        if self.table.is_held_as_text(name):
            return self._column(name, "category")._replace(held_as_text=True)
        return self._column(name, "numbered label" if type.kind == "number" and not type.unit else "category")

    def check_target(self, target: Factor, derived: Mapping[str, Node]) -> None:
        is_quantity = target.kind == "log" or (target.column in derived and not derived[target.column].is_condition)
        if self.has_labels and is_quantity:
            fix = "" if self.is_regression else " For a quantity, add --epsilon E."
            raise InputError(f"--target takes a column of classes, or a condition such as 'price > 100'.{fix}")

    def holds(self, option: str, expression: str, name: str) -> Holds:
        held = holds(self.table, option, name)
        if held != "text" and self.is_category(name):
            self.require_numbers(name, expression)
        return held

    def time(self, name: str) -> Use:
        kind = self.table.type(name).kind
        if kind == "text":
            self.require_numbers(name, "--cv-time", " It takes dates too, such as 2024-03-31.")
        column = self._column(name, "date" if kind == "date" else "number")
        return Use(name, column.role, column.scaled)

    def grouping(self, name: str) -> Column:
        return self._column(name, "category")

    def feature(self, name: str) -> Column:
        if self.is_category(name):
            return self._column(name, "category" if self.is_regression else "category with blank")
        return self._column(name, "date" if self.table.type(name).kind == "date" else "number")

    def typed(self, term: Term) -> Term:
        """The term with its text columns as categories."""
        factors = []
        for factor in term:
            if factor.kind != "sparse" and self.is_category(factor.column):
                if factor != Factor(factor.column):
                    self.require_numbers(factor.column, factor.name)
                factor = Factor(factor.column, "level")
            factors.append(factor)
        return tuple(factors)


def key_column(table: Table, name: str) -> Column:
    """How a column of --by is read."""
    return Roles(table, frozenset(), is_regression=True, has_labels=False).grouping(name)
