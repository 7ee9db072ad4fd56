"""What a regression's report says of its penalties, and of the search for them."""

from typing import Any

from normfit.fit.results import RegressionResult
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
    validation = result.cross_validation
    if validation is None:
        return
    candidates = validation["candidates"]
    shown = _thinned(candidates)
    print_validation(out, validation | {"candidates": shown})
    notes = [note for penalty in ("lasso", "ridge") if (note := _edge_note(result, candidates, penalty))]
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


def _edge_note(result: RegressionResult, candidates: list[dict[str, Any]], penalty: str) -> str | None:
    """Nothing lies below 0, or beyond a lasso that leaves no weight."""
    values = {candidate[penalty] for candidate in candidates if penalty in candidate}
    best = getattr(result, penalty)
    if len(values) < 2 or best == 0:
        return None
    if best == min(values):
        return f"The best {penalty} is the smallest tried: less, or none, may do as well or better."
    if best == max(values) and any(result.weights.values()):
        return f"The best {penalty} is the largest tried: a larger one may do better."
    return None
