"""The values of a bound expression on a block. NaN is an unknown value; a condition is 1, 0 or unknown."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from normfit.design.expressions import Node
from normfit.design.levels import spelling_key
from normfit.errors import InputError
from normfit.numerics.arrays import Bools, Floats
from normfit.table.block import Block, Locator

_FUNCTIONS = {"log": np.log, "log10": np.log10, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


@dataclass(frozen=True)
class _Fault:
    """An operation that had its operands, and no result."""

    node: Node
    operation: str
    operands: tuple[Floats, ...]
    rows: Bools

    def describe(self, row: int) -> str:
        last = self.operands[-1][row]
        if self.operation in ("log", "log10"):
            return f"{self.node} needs a number above 0, and this is {last:g}"
        if self.operation == "sqrt":
            return f"{self.node} needs a number of 0 or more, and this is {last:g}"
        first = self.operands[0][row]
        if (self.operation == "/" and last == 0) or (self.operation == "^" and first == 0):
            return f"{self.node} divides by 0"
        if self.operation == "^" and first < 0 and last % 1:
            return f"{self.node} raises a negative number, {first:g}, to a power that is not whole"
        return f"{self.node} is too large for a double"


@dataclass(frozen=True)
class Evaluation:
    block: Block
    codes: Collection[str]  # the text columns in which case tells levels apart
    decimal: str
    _faults: list[_Fault] = field(default_factory=list)

    def checked(self, node: Node, locate: Locator, fix: str) -> Floats:
        """An undefined part is an error only where the result needs it: x > 0 and log(x) < 1 is safe."""
        values = self.values(node)
        is_unknown = np.isnan(values)
        found = [(int(np.argmax(rows)), fault) for fault in self._faults if (rows := fault.rows & is_unknown).any()]
        if found:
            row, fault = min(found, key=lambda pair: pair[0])
            raise InputError(f"{locate(int(self.block.positions[row]))}: {fault.describe(row)}. {fix}")
        return values

    def values(self, node: Node) -> Floats:
        if node.kind == "name":
            return self.block.column(node.text)
        if node.kind == "number":
            return np.broadcast_to(float(node.text), len(self.block))
        if node.kind == "in":
            return self._is_among(node.operands[0].text, [choice.text for choice in node.operands[1:]])
        if node.operands[0].kind == "category":
            return self._are_same(node.operands[0].text, node.operands[1].text)
        operands = map(self.values, node.operands)
        if node.kind == "and":
            return reduce(_both, operands)
        if node.kind == "or":
            return reduce(_either, operands)
        total = next(operands)
        if node.kind == "not":
            return 1 - total
        if node.kind == "negative":
            return -total
        if node.kind == "call":
            return self._applied(node, node.text, total)
        if node.kind == "comparison":
            return _compared(total, node.operators[0], next(operands))
        for operator, operand in zip(node.operators, operands, strict=True):
            total = self._applied(node, operator, total, operand)
        return total

    def _applied(self, node: Node, operation: str, *operands: Floats) -> Floats:
        function: np.ufunc = _FUNCTIONS.get(operation) or _ARITHMETIC[operation]
        with np.errstate(all="ignore"):
            values: Floats = function(*operands)
        if operation == "^" or not np.isfinite(values).all():  # NaN^0 is 1, which would hide a missing value
            is_missing = reduce(np.logical_or, map(np.isnan, operands))
            if (is_undefined := ~np.isfinite(values) & ~is_missing).any():
                self._faults.append(_Fault(node, operation, operands, is_undefined))
            values[is_missing | is_undefined] = np.nan
        return values

    def _keys(self, levels: list[str], *columns: str) -> list[str]:
        keeps_case = any(column in self.codes for column in columns)
        return [spelling_key(level, self.decimal, keeps_case=keeps_case) for level in levels]

    def _by_row(self, column: str, by_level: list[float]) -> Floats:
        values: Floats = np.array([*by_level, np.nan])[self.block.levels[column].codes]
        return values

    def _is_among(self, column: str, choices: list[str]) -> Floats:
        wanted = set(self._keys(choices, column))
        return self._by_row(column, [key in wanted for key in self._keys(self.block.levels[column].names, column)])

    def _are_same(self, first: str, second: str) -> Floats:
        numbering: dict[str, int] = {}
        sides = []
        for column in (first, second):
            keys = self._keys(self.block.levels[column].names, first, second)
            sides.append(self._by_row(column, [numbering.setdefault(key, len(numbering)) for key in keys]))
        return _compared(sides[0], "==", sides[1])


def _compared(left: Floats, operator: str, right: Floats) -> Floats:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, _COMPARISONS[operator](left, right))


def _both(left: Floats, right: Floats) -> Floats:
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def _either(left: Floats, right: Floats) -> Floats:
    return np.where((left == 1) | (right == 1), 1.0, left + right)
