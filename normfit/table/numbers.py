"""Text to numbers, for the cells that pandas cannot parse: those with units, thousands marks or a doubtful mark."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from normfit.numerics.arrays import Floats
from normfit.table.block import Levels
from normfit.table.cells import Numeral, numeral, split_scale

_FEW_CELLS = 50  # quicker one by one
_DIGITS_TO_ONE = bytes.maketrans(b"23456789", b"1" * 8)
_COMMA_TO_POINT = bytes.maketrans(b",", b".")


@dataclass(frozen=True)
class NumberFormat:
    decimal: str | None = "."  # None where nothing proves it
    takes_points: bool = False  # for decimal marks all the same, since that is usual in such a file
    unit: str = ""
    scaled: bool = False  # by K, M and B

    @property
    def parsed_mark(self) -> str | None:
        """The decimal mark with which pandas may parse this column."""
        return self.decimal or ("." if self.takes_points else None)

    def spelling(self, found: Numeral, cell: str) -> str | None:
        if self.decimal:
            return found.spelling(self.decimal)
        if found.with_point == found.with_comma or (self.takes_points and "," not in cell):
            return found.with_point
        return None

    def value(self, cell: str) -> float:
        """NaN where the cell is not a number in this format."""
        found = numeral(cell)
        if not found or not (spelling := self.spelling(found, cell)):
            return np.nan
        unit, power = split_scale(found.unit) if self.scaled else (found.unit, 0)
        if unit != self.unit:
            return np.nan
        digits, _, exponent = spelling.partition("e")
        return float(f"{digits}e{int(exponent or 0) + power}")


def shapes_of(cells: list[str]) -> Levels:
    """Cells such as -$1,250.75 come in few shapes, here -$1,110.11, and each shape need be judged only once."""
    lines = "\0".join(cells).encode(errors="replace").translate(_DIGITS_TO_ONE).decode().split("\0")
    if len(cells) <= _FEW_CELLS or len(lines) != len(cells):
        return Levels(np.arange(len(cells)), cells)
    codes, shapes = pd.factorize(np.array(lines, dtype=object))
    if any(shape[-2:-1].isalpha() and numeral(shape[:-1] + "2") for shape in shapes):  # the 2 of m2 is no digit
        return Levels(np.arange(len(cells)), cells)
    return Levels(codes, shapes.tolist())


def _plain_numbers(cells: list[str]) -> Floats:
    return np.array(pd.to_numeric(np.array(cells, dtype=object), errors="coerce"), np.float64)


def _by_shape(cells: list[str], format: NumberFormat) -> Floats:
    """Where a shape's value is just that of its digits, so is each cell's of that shape."""
    kept = f"0123456789\0{format.parsed_mark or ''}".encode()
    others = bytes(set(range(256)) - set(kept))

    def digits_alone(texts: list[str]) -> Floats:
        joined = "\0".join(text.replace("\0", "") for text in texts).encode(errors="replace")
        return _plain_numbers(joined.translate(_COMMA_TO_POINT, others).decode().split("\0"))

    codes, shapes = shapes_of(cells)
    meant = np.array([format.value(shape) for shape in shapes])
    signs = np.where(np.abs(meant) == digits_alone(shapes), np.copysign(1, meant), np.nan)
    return np.asarray(signs[codes] * digits_alone(cells))


def parse_numbers(cells: list[str], format: NumberFormat) -> Floats:
    """NaN where a cell is not a number in this format."""
    is_plain = format.parsed_mark == "." and not format.unit
    values = _plain_numbers(cells) if is_plain else np.full(len(cells), np.nan)
    if len(left := np.flatnonzero(np.isnan(values))) > _FEW_CELLS:
        values[left] = _by_shape([cells[at] for at in left.tolist()], format)
    for at in np.flatnonzero(np.isnan(values)).tolist():
        values[at] = format.value(cells[at])
    return values
