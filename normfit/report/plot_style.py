"""Colours and marks shared by the plots."""

from typing import Any

from normfit.report.text import escaped

# Okabe and Ito's palette.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
BLUE, VERMILION, GREY = COLOURS[0], COLOURS[5], "#555555"
_CROWD = 1_000


def label(name: str, most: int = 40) -> str:
    shown = escaped(name)
    return shown if len(shown) <= most else shown[: most - 3] + "..."


def dots(count: int) -> dict[str, Any]:
    """Smaller and fainter in a crowd, which vector formats get as pixels."""
    crowded = count > _CROWD
    return {"s": 6 if crowded else 22, "alpha": 0.35 if crowded else 0.8, "linewidths": 0, "rasterized": crowded}


def sample_note(shown: int, total: int) -> str:
    return f" (drawn from a sample of the {total:,} rows)" if shown < total else ""
