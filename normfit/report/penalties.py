"""What a report says of its penalties, and of the search for them."""

import math
from typing import Any

from normfit.fit.results import RegressionResult
from normfit.model.metrics import LOWER_IS_BETTER
from normfit.report.common import print_validation
from normfit.report.text import Printer, number

_MOST_CANDIDATES = 12  # a longer search shows _SPREAD_CANDIDATES, and the chosen one with its neighbours
_SPREAD_CANDIDATES = 6


def lasso_facts(result: RegressionResult) -> list[tuple[str, str]]:
    if not result.lasso:
        return []
    units = " on standardised columns" if result.standardize else ""
    kept = sum(weight != 0 for weight in result.weights.values())
    facts = [("Lasso", f"{number(result.lasso)}{units}; it keeps {kept:,} of {len(result.weights):,} weights")]
    if result.duality_gap is not None:
        facts.append(("Duality gap", f"{result.duality_gap:.1e} of the objective"))
    return facts


def print_search(out: Printer, result: RegressionResult) -> None:
    if validation := result.cross_validation:
        candidates = validation["candidates"]
        notes = [note for penalty in ("lasso", "ridge") if (note := _penalty_note(result, candidates, penalty))]
        _print_shortened(out, validation, _thinned(candidates), notes)


def print_svm_search(out: Printer, validation: dict[str, Any] | None) -> None:
    if validation:
        candidates = validation["candidates"]
        notes = [note for setting in ("C", "gamma") if (note := _edge_note(candidates, setting))]
        _print_shortened(out, validation, _best_few(candidates, validation["metric"]), notes)


def _print_shortened(out: Printer, validation: dict[str, Any], shown: list[dict[str, Any]], notes: list[str]) -> None:
    candidates = validation["candidates"]
    print_validation(out, validation | {"candidates": shown})
    if len(shown) < len(candidates):
        notes.append(f"{len(shown)} of the {len(candidates):,} values tried are listed; --json has them all.")
    if notes:
        out.line()
    for note in notes:
        out.line(note, style="dim")


def _thinned(candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if len(candidates) <= _MOST_CANDIDATES:
        return candidates
    best = next(place for place, candidate in enumerate(candidates) if candidate["chosen"])
    spread = {step * (len(candidates) - 1) // (_SPREAD_CANDIDATES - 1) for step in range(_SPREAD_CANDIDATES)}
    return [candidate for place, candidate in enumerate(candidates) if place in spread or abs(place - best) <= 1]


def _best_few(candidates: list[dict[str, Any]], metric: str) -> list[dict[str, Any]]:
    """In their own order. On a grid of two settings, a spread along the list would show nothing."""
    if len(candidates) <= _MOST_CANDIDATES:
        return candidates
    sign = 1 if metric in LOWER_IS_BETTER else -1
    scored = [one for one in candidates if one["score"] is not None]
    ranked = sorted(scored, key=lambda one: (not one["chosen"], sign * one["score"]))
    return sorted(ranked[:_SPREAD_CANDIDATES], key=candidates.index)


def _penalty_note(result: RegressionResult, candidates: list[dict[str, Any]], penalty: str) -> str | None:
    """Nothing lies beyond a lasso that leaves no weight."""
    return _edge_note(candidates, penalty, less="less, or none,", may_grow=any(result.weights.values()))


def _edge_note(
    candidates: list[dict[str, Any]], setting: str, *, less: str = "a smaller one", may_grow: bool = True
) -> str | None:
    """Nothing lies below 0, or above infinity, for which a result holds None."""
    values = {math.inf if one[setting] is None else one[setting] for one in candidates if setting in one}
    best = next(one.get(setting) for one in candidates if one["chosen"])
    if len(values) < 2 or not best:
        return None
    if best == min(values):
        return f"The best {setting} is the smallest tried: {less} may do as well or better."
    if best == max(values) and may_grow:
        return f"The best {setting} is the largest tried: a larger one may do better."
    return None
