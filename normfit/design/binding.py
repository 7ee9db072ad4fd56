"""An expression checked against what its columns hold, and put in the form that is evaluated."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from normfit.design.expressions import Node, number_node
from normfit.errors import InputError
from normfit.table.cells import numeral, trimmed
from normfit.table.dates import parse_days

Holds = Literal["numbers", "dates", "text"]


def bind(node: Node, holds: Callable[[str], Holds], option: str) -> Node:
    """Quoted dates become days, text columns become categories, and each comparison gets two sides."""
    return _Binder(holds, option).numeric(node)[0]


@dataclass(frozen=True)
class _Binder:
    holds: Callable[[str], Holds]
    option: str

    def numeric(self, node: Node) -> tuple[Node, Holds]:
        """A condition counts as 1 or 0."""
        if node.kind == "number":
            return node, "numbers"
        if node.kind == "text":
            return self._date(node), "dates"
        if node.kind == "name":
            if (held := self.holds(node.text)) == "text":
                raise InputError(
                    f'{self.option}: column {node} holds text, which can only be compared, as in {node} == "a".'
                )
            return node, held
        if node.kind == "comparison":
            pairs = zip(node.operators, pairwise(node.operands), strict=True)
            return _joined("and", [self._compared(left, mark, right) for mark, (left, right) in pairs]), "numbers"
        if node.kind == "in":
            return self._membership(node.operands[0], node.operands[1:]), "numbers"
        operands, kinds = zip(*map(self.numeric, node.operands), strict=True)
        if node.is_condition:
            for operand in node.operands:
                require_condition(operand, self.option)
        is_date = False
        if node.kind == "sum":  # a date plus days is a date, and the difference of two is days
            signs = [1, *(1 if mark == "+" else -1 for mark in node.operators)]
            is_date = sum(sign for sign, kind in zip(signs, kinds, strict=True) if kind == "dates") == 1
        return node._replace(operands=operands), "dates" if is_date else "numbers"

    def _date(self, node: Node) -> Node:
        days = float(parse_days([node.text], None)[0])
        if np.isnan(days):
            raise InputError(
                f'{self.option}: {node} stands where a date or a number must. Write a date as "2024-01-31".'
            )
        return number_node(days)

    def _is_category(self, node: Node) -> bool:
        return node.kind == "name" and self.holds(node.text) == "text"

    def _membership(self, left: Node, choices: tuple[Node, ...]) -> Node:
        if self._is_category(left) and all(choice.kind in ("text", "number") for choice in choices):
            levels = (Node("text", trimmed(choice.text)) for choice in choices)
            return Node("in", "", (left._replace(kind="category"), *levels))
        return _joined("or", [self._compared(left, "==", choice) for choice in choices])

    def _compared(self, left: Node, mark: str, right: Node) -> Node:
        if self._is_category(left):
            return self._compared_text(left, mark, right)
        if self._is_category(right):
            return self._compared_text(right, mark, left)
        (first, first_kind), (second, second_kind) = self._side(left), self._side(right)
        if first_kind != second_kind:
            raise InputError(
                f"{self.option}: {left} {mark} {right} compares {first_kind} with {second_kind}. "
                'A date goes in quotes, as in "2024-01-31", and needs a column of dates.'
            )
        return Node("comparison", "", (first, second), (mark,))

    def _side(self, node: Node) -> tuple[Node, Holds]:
        """A whole number in quotes is that number, since the codes of a category are often typed so."""
        if node.kind == "text" and numeral(node.text) and node.text.removeprefix("-").isdecimal():
            return number_node(float(node.text)), "numbers"
        return self.numeric(node)

    def _compared_text(self, column: Node, mark: str, other: Node) -> Node:
        if mark not in ("==", "!="):
            raise InputError(f"{self.option}: column {column} holds text, which has no order. Use ==, != or in.")
        if self._is_category(other):
            same = Node("comparison", "", (column._replace(kind="category"), other._replace(kind="category")), ("==",))
        elif other.kind in ("text", "number"):
            same = self._membership(column, (other,))
        else:
            raise InputError(f"{self.option}: column {column} holds text, and {other} does not. Text goes in quotes.")
        return same if mark == "==" else Node("not", "", (same,))


def require_condition(node: Node, option: str) -> None:
    if not node.is_condition:
        raise InputError(f"{option}: {node} is not a condition. Compare it with something, by ==, !=, <, >, or in.")


def _joined(kind: Literal["and", "or"], parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else Node(kind, "", tuple(parts), (kind,) * (len(parts) - 1))
