"""Colours and marks shared by the plots."""

from typing import Any

from normfit.report.text import escaped

# Okabe and Ito's palette.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
BLUE = COLOURS[0]
VERMILION = COLOURS[5]
GREY = "#555555"
_MOST_LARGE_POINTS = 1_000


def label(name: str, max_length: int = 40) -> str:
    shown = escaped(name)
    return shown if len(shown) <= max_length else shown[: max_length - 3] + "..."


def scatter_style(point_count: int) -> dict[str, Any]:
    """Many points are drawn small and faint, and as pixels, which keeps an SVG or a PDF small."""
    if point_count > _MOST_LARGE_POINTS:
        return {"s": 6, "alpha": 0.35, "linewidths": 0, "rasterized": True}
    return {"s": 22, "alpha": 0.8, "linewidths": 0, "rasterized": False}


def sample_note(shown: int, total: int) -> str:
    return f" (drawn from a sample of the {total:,} rows)" if shown < total else ""
