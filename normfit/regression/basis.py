"""The solver works on centred columns, such as (x - c)^2. This turns its answers into the file's own terms."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import DoubleDouble, Number, double_double, in_precision_of

# Spreadsheets and R write 15 digits, which leaves a relative error of up to this size in a cell.
DECIMAL_ROUNDING = 4e-15


class Link(NamedTuple):
    """Centred column `upper` holds `share` times the file's column `lower`."""

    lower: int
    upper: int
    share: Fraction
    powers_dropped: int
    rounding: float  # of the centred variable's cells, where one power was dropped


@dataclass(frozen=True)
class Basis:
    links: list[Link]
    has_log: Bools
    has_intercept: bool

    def uncentre(self, coefficients: Number) -> Floats:
        """In exact fractions, since the terms can cancel to any degree."""
        both = double_double(coefficients)
        plain = both.high.copy()
        if not self.links:
            return plain
        exact = {
            column: Fraction(both.high[column]) + Fraction(both.low[column])
            for column in np.flatnonzero(both.high).tolist()
        }
        sums: dict[int, Fraction] = {}
        for link in self.links:
            if link.upper in exact:
                start = sums.get(link.lower, exact.get(link.lower, Fraction(0)))
                sums[link.lower] = start + link.share * exact[link.upper]
        plain[list(sums)] = [float(total) for total in sums.values()]
        return plain

    def uncentre_rows(self, rows: Floats) -> Floats:
        """For a factor of the weights' covariance, which has no row for the target."""
        plain = rows.copy()
        for link in self.links:
            if link.upper < len(rows):
                plain[link.lower] += float(link.share) * rows[link.upper]
        return plain

    def penalised(self, gram: Number, penalties: Floats) -> Number:
        """`gram` plus the matrix that gives, from centred weights, each penalty times the file's weight squared."""
        extra = in_precision_of(gram, np.diag(penalties))
        parts: dict[int, dict[int, Fraction]] = {}
        for link in self.links:
            if penalties[link.lower]:
                parts.setdefault(link.lower, {link.lower: Fraction(1)})[link.upper] = link.share
        for column, shares in parts.items():
            high = np.array([float(share) for share in shares.values()])
            row = DoubleDouble(high, np.array([float(share - Fraction(float(share))) for share in shares.values()]))
            square = row[:, None] * row[None, :] * penalties[column]
            square[0, 0] = 0  # already on the diagonal
            extra[np.ix_(list(shares), list(shares))] += square if isinstance(gram, DoubleDouble) else square.high
        return gram + extra

    def plain_squares(self, gram: Floats) -> Floats:
        """The sum of squares of each of the file's own columns, from the centred ones' inner products."""
        parts: dict[int, dict[int, float]] = {}
        for link in self.links:
            parts.setdefault(link.upper, {link.upper: 1.0})[link.lower] = (
                float(link.share) * (-1) ** link.powers_dropped
            )
        squares = np.diag(gram).copy()
        for column, shares in parts.items():
            places, values = list(shares), np.array(list(shares.values()))
            squares[column] = values @ gram[np.ix_(places, places)] @ values
        return squares

    def noise(self, norms: Floats, total_weight: float) -> Floats:
        """How far rounding in the file's cells could move each centred column, given those columns' lengths."""
        noise: Floats = DECIMAL_ROUNDING * (norms + self.has_log * np.sqrt(total_weight))
        for link in self.links:
            if link.rounding:
                noise[link.upper] += link.rounding * abs(float(link.share)) * norms[link.lower]
        return noise

    def needs_dropped_column(self, kept: Bools) -> bool:
        """Whether a fitted column's centring reaches a dependent one, which must have no weight."""
        return any(link.upper < len(kept) and kept[link.upper] and not kept[link.lower] for link in self.links)
