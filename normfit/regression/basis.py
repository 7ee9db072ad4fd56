"""The change of basis between the centred columns that the solver sees and the file's own terms.

Centring keeps X'X well conditioned: the solver fits (x - c)^2 where the user asked for x^2. Since
(x - c)^2 = x^2 - 2c x + c^2, each centred column is its own term plus multiples of lower ones.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import DoubleDouble, Number, add_in_place, double_double, in_precision_of

# Spreadsheets and R write 15 digits, which leaves a relative error of up to this size in a cell.
DECIMAL_ROUNDING = 4e-15


class Link(NamedTuple):
    """One term of that expansion: centred column `upper` holds `share` times the file's column `lower`."""

    lower: int
    upper: int
    share: Fraction
    powers_dropped: int  # the degree of `upper` less that of `lower`
    rounding: float  # of the centred variable's cells, where one power was dropped


@dataclass(frozen=True)
class Basis:
    links: list[Link]
    has_log: Bools  # for each column
    has_intercept: bool

    def uncentre(self, coefficients: Number) -> Floats:
        """Coefficients of the file's columns. They are summed as fractions, since terms can cancel to any degree."""
        centred = double_double(coefficients)
        uncentred = centred.high.copy()
        if not self.links:
            return uncentred
        exact = {
            column: Fraction(centred.high[column]) + Fraction(centred.low[column])
            for column in np.flatnonzero(centred.high).tolist()
        }
        sums: dict[int, Fraction] = {}
        for link in self.links:
            if link.upper in exact:
                sums.setdefault(link.lower, exact.get(link.lower, Fraction(0)))
                sums[link.lower] += link.share * exact[link.upper]
        for column, total in sums.items():
            uncentred[column] = float(total)
        return uncentred

    def uncentre_rows(self, rows: Floats) -> Floats:
        """Likewise for a factor of the coefficients' covariance, which has no row for the target."""
        uncentred = rows.copy()
        for link in self.links:
            if link.upper < len(rows):
                uncentred[link.lower] += float(link.share) * rows[link.upper]
        return uncentred

    def penalised(self, gram: Number, penalties: Floats) -> Number:
        """`gram` plus a ridge on the file's coefficients: B' diag(penalties) B, where B is `uncentre`'s matrix."""
        ridge = in_precision_of(gram, np.diag(penalties))
        rows_of_b: dict[int, dict[int, Fraction]] = {}
        for link in self.links:
            if penalties[link.lower]:
                entries = rows_of_b.setdefault(link.lower, {link.lower: Fraction(1)})
                entries[link.upper] = link.share
        for column, entries in rows_of_b.items():
            row = _from_fractions(list(entries.values()))
            outer = row[:, None] * row[None, :] * penalties[column]
            outer[0, 0] = 0  # already on the diagonal
            add_in_place(ridge, np.ix_(list(entries), list(entries)), outer)
        return gram + ridge

    def plain_squares(self, gram: Floats) -> Floats:
        """The sum of squares of each of the file's own columns, from the centred ones' inner products."""
        # Expanding x = (x - c) + c gives the same terms as expanding x - c, but for the sign of c.
        expansions: dict[int, dict[int, float]] = {}
        for link in self.links:
            terms = expansions.setdefault(link.upper, {link.upper: 1.0})
            terms[link.lower] = float(link.share) * (-1) ** link.powers_dropped
        squares = np.diag(gram).copy()
        for column, terms in expansions.items():
            multiples = np.array(list(terms.values()))
            squares[column] = multiples @ gram[np.ix_(list(terms), list(terms))] @ multiples
        return squares

    def noise(self, norms: Floats, total_weight: float) -> Floats:
        """How far rounding in the file's cells could move each centred column, given those columns' norms."""
        # A logarithm turns a cell's relative error into an absolute one.
        noise: Floats = DECIMAL_ROUNDING * (norms + np.where(self.has_log, np.sqrt(total_weight), 0.0))
        for link in self.links:
            if link.rounding:
                noise[link.upper] += link.rounding * abs(float(link.share)) * norms[link.lower]
        return noise

    def needs_dropped_column(self, kept: Bools) -> bool:
        """Whether a fitted column's expansion includes a dependent one, which must have no coefficient."""
        return any(link.upper < len(kept) and kept[link.upper] and not kept[link.lower] for link in self.links)


def _from_fractions(values: list[Fraction]) -> DoubleDouble:
    high = [float(value) for value in values]
    low = [float(value - Fraction(nearest)) for value, nearest in zip(values, high, strict=True)]
    return DoubleDouble(np.array(high), np.array(low))
