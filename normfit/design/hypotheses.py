"""Equations among the weights, as R w = r."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise

import numpy as np

from normfit.design.expressions import Node, parse_list
from normfit.errors import InputError, UsageError, listing
from normfit.numerics.arrays import Floats

_OPTION = "--hypothesis"


def parse_hypothesis(text: str, names: Sequence[str]) -> tuple[Floats, Floats]:
    """R, with a row for each equation and a column for each name; and r."""
    places = {name: place for place, name in enumerate(names)}
    rows = []
    for equation in parse_list(text, _OPTION, names):
        sides: Sequence[Node] = (equation, Node("number", "0"))
        if equation.kind == "comparison" and set(equation.operators) == {"=="}:
            sides = equation.operands
        with np.errstate(all="ignore"):
            rows += [left - right for left, right in pairwise(_linear(side, places) for side in sides)]
    forms = np.array(rows)
    if not np.isfinite(forms).all():
        raise UsageError(f"{_OPTION}: '{text}' divides by 0, or has a number that is undefined or too large.")
    if not forms[:, :-1].any(axis=1).all():
        raise UsageError(f"{_OPTION}: an equation in '{text}' says nothing about any weight.")
    return forms[:, :-1] + 0.0, 0.0 - forms[:, -1]


def _linear(node: Node, places: Mapping[str, int]) -> Floats:
    """The multiple of each weight, and then the constant."""
    form = np.zeros(len(places) + 1)
    if node.kind == "number":
        form[-1] = float(node.text)
    elif node.kind == "name":
        form[_place(node.text, places)] = 1
    elif node.names and (name := _weight_spelt(node, places)):
        form[places[name]] = 1
    elif node.is_condition or node.kind == "text":
        raise UsageError(
            f"{_OPTION} takes equations such as 'a = 2*b', with commas between them, and not {node}. "
            "A weight's name may go in `backticks`."
        )
    else:
        form = _combined(node, [_linear(operand, places) for operand in node.operands])
    return form


def _weight_spelt(node: Node, places: Mapping[str, int]) -> str | None:
    """Such as log( x ) for log(x). Sums and products are always of weights."""
    return str(node) if node.kind in ("call", "power") and str(node) in places else None


def _combined(node: Node, forms: list[Floats]) -> Floats:
    def constant(form: Floats) -> np.float64:
        if form[:-1].any():
            raise UsageError(
                f"{_OPTION}: {node} is not linear in the weights, nor the name of one. "
                "Weights may be added, and multiplied by numbers."
            )
        return np.float64(form[-1])

    total, *others = forms
    if node.kind == "negative":
        return -total
    if node.kind == "call":
        total[-1] = getattr(np, node.text)(constant(total))
    for operator, other in zip(node.operators, others, strict=True):
        if operator in "+-":
            total = total + other if operator == "+" else total - other
        elif operator == "*":
            total = total * other[-1] if not other[:-1].any() else other * constant(total)
        elif operator == "/":
            total = total / constant(other)
        else:
            total[-1] = constant(total) ** constant(other)
    return total


def _place(typed: str, places: Mapping[str, int]) -> int:
    if typed in places:
        return places[typed]
    for spelling in (typed.casefold(), f"({typed.casefold()})"):  # the second for the intercept
        if len(alike := [name for name in places if name.casefold() == spelling]) == 1:
            return places[alike[0]]
    nearest = [name for name in places if name.startswith(f"{typed}=")] or get_close_matches(typed, places, 3, 0.5)
    hint = f"Nearest: {listing(nearest)}." if nearest else f"The weights are {listing(places, 20)}."
    raise InputError(f"{_OPTION}: the model has no weight '{typed}'. {hint}")
