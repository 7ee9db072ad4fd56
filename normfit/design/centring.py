"""Centres for a regression's variables, and the exact change of basis that undoes them.

A variable x may be replaced by x - c when that leaves the model the same: every term that holds x comes after the
term with one power of x fewer. The intercept is the lowest such term.
"""

from collections.abc import Mapping
from fractions import Fraction
from itertools import product
from math import comb, prod

import numpy as np

from normfit.design.encoding import Encoding
from normfit.design.terms import Factor, lowered
from normfit.numerics.arrays import EPSILON
from normfit.regression.basis import DECIMAL_ROUNDING, Basis, Link
from normfit.table.block import Block

_SAMPLE_ROWS = 255


def centres_of(encoding: Encoding, block: Block, *, lone_only: bool, with_target: bool = True) -> dict[str, float]:
    """With `lone_only`, only variables that stand in no power or product, so that just the intercept changes."""
    full = encoding.with_target if with_target else encoding
    places = {frozenset(term): place for place, term in enumerate(full.terms)}
    allowed = {factor.variable: factor for factor in full.factors if factor.is_numeric}
    for place, term in enumerate(full.terms):
        for factor in (factor for factor in term if factor.is_numeric):
            lower = places.get(frozenset(lowered(term, factor)), place)
            closed = lower < place and full.contrasts[lower] <= full.contrasts[place]
            if not closed or (lone_only and full.terms[lower]):
                allowed.pop(factor.variable, None)
    # A median is near the mean, ignores wild values, and is itself a value: a constant column becomes exactly 0.
    sample = np.sort(block.numbers[:, :: max(len(block) // _SAMPLE_ROWS, 1)], axis=1)
    counts = (~np.isnan(sample)).sum(axis=1)
    centres = {}
    for variable, factor in allowed.items():
        slot = block.slots[factor.column]
        middle = sample[slot, (counts[slot] - 1) // 2] if counts[slot] else 0.0
        if middle > 0 or (middle and factor.kind != "log"):
            centres[variable] = float(np.log(middle) if factor.kind == "log" else middle)
    if encoding.subtracts_offset and encoding.target.variable in allowed:
        centres[encoding.target.variable] = _centre_less_offset(encoding, block)
    return centres


def _centre_less_offset(encoding: Encoding, block: Block) -> float:
    with np.errstate(all="ignore"):
        values = encoding.variable(block, encoding.target) - encoding.offsets(block)
    values = np.sort(values[np.isfinite(values)])
    return float(values[(len(values) - 1) // 2]) if len(values) else 0.0


def _has_log(encoding: Encoding, factor: Factor) -> bool:
    if factor.column not in encoding.derived:
        return factor.kind == "log"
    node = encoding.derived[factor.column]
    return node.kind == "call" and node.text in ("log", "log10")


def whole_columns(block: Block) -> set[str]:
    sample = block.numbers[:, : 4 * _SAMPLE_ROWS]
    fractions = (np.floor(sample) < sample).sum(axis=1)
    return {name for name, slot in block.slots.items() if not fractions[slot]}


def basis_of(encoding: Encoding, whole: set[str]) -> Basis:
    """For the design's columns and then the target. `whole` names the columns that were typed as whole numbers."""
    full = encoding.with_target
    places = {frozenset(term): place for place, term in enumerate(full.terms)}

    def identity(place: int, levels: tuple[object, ...]) -> tuple[int, frozenset[object]]:
        categories = [factor.column for factor in full.terms[place] if not factor.is_numeric]
        return place, frozenset(zip(categories, levels, strict=True))

    columns: Mapping[object, int] = {identity(*key): column for column, key in enumerate(full.keys)}
    links = []
    for column, (place, levels) in enumerate(full.keys):
        term = full.terms[place]
        moved = [factor for factor in term if factor.is_numeric and factor.variable in full.centres]
        # The binomial theorem: each way to drop powers from the centred factors gives a lower term.
        for drops in filter(any, product(*(range(factor.power + 1) for factor in moved))):
            dropped = [(factor, drop) for factor, drop in zip(moved, drops, strict=True) if drop]
            lower = term
            for factor, drop in dropped:
                lower = lowered(lower, factor, drop)
            shares = (comb(f.power, drop) * Fraction(-full.centres[f.variable]) ** drop for f, drop in dropped)
            is_whole = dropped[0][0].kind == "number" and dropped[0][0].column in whole
            rounding = EPSILON / 2 if is_whole else DECIMAL_ROUNDING
            lower_column = columns[places[frozenset(lower)], identity(place, levels)[1]]
            links.append(
                Link(lower_column, column, Fraction(prod(shares)), sum(drops), rounding if sum(drops) == 1 else 0.0)
            )
    has_log = np.array([any(_has_log(full, factor) for factor in full.terms[place]) for place, _ in full.keys])
    return Basis(links, has_log, encoding.has_intercept)
