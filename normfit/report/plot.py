"""Writing a picture of a fit, in a style that colour-blind readers can follow."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from normfit.fit.groups import GroupedResult
from normfit.fit.results import RegressionResult, Result
from normfit.fit.svm import SvmResult
from normfit.fit.svr_result import SvrResult
from normfit.output import FilePath, atomic_file, check_picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# For names that DejaVu Sans cannot draw, whichever of these is installed.
_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "SimHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Arial Unicode MS",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
)
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 7),
    "axes.titlesize": 11,
    "legend.frameon": False,
    "savefig.dpi": 130,
    "svg.hashsalt": "normfit",
    "timezone": "UTC",  # rcdefaults leaves this one alone
}


def write_plot(result: Result, path: FilePath) -> None:
    kind = check_picture(path, result.model.inputs)
    picture = _picture(figure_of(result), kind)
    with atomic_file(path) as stream:
        stream.write(picture)


def figure_of(result: Result) -> "Figure":
    with _our_style():
        from matplotlib.figure import Figure

        figure = Figure(layout="constrained")
        _draw(figure, result)
    # A notebook draws figures only once pyplot is loaded, but it asks any object for this.
    vars(figure)["_repr_png_"] = partial(_picture, figure, "png")
    return figure


def _picture(figure: "Figure", kind: str) -> bytes:
    picture = io.BytesIO()  # a PDF records offsets, which a pipe or an appended file would get wrong
    with _our_style():
        figure.savefig(picture, format=kind)
    return picture.getvalue()


@contextmanager
def _our_style() -> Iterator[None]:
    with _quiet_matplotlib():
        _import_matplotlib()
        import matplotlib
        from matplotlib.font_manager import fontManager

        installed = {font.name for font in fontManager.ttflist}
        with matplotlib.rc_context():
            matplotlib.rcdefaults()  # a user's matplotlibrc can clash with our style
            matplotlib.rcParams.update(_STYLE)
            matplotlib.rcParams["font.family"] = ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]
            yield


@contextmanager
def _quiet_matplotlib() -> Iterator[None]:
    """A missing glyph or a cramped layout spoils no fit."""
    logger = logging.getLogger("matplotlib")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            yield
    finally:
        logger.setLevel(level)


def _import_matplotlib() -> None:
    """Its import fails if MPLBACKEND names a backend that is not installed, though a file needs none."""
    if "matplotlib" in sys.modules or not os.environ.get("MPLBACKEND"):
        return
    backend = os.environ.pop("MPLBACKEND")
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = backend  # as the import would have, for the caller's own plots


def _draw(figure: "Figure", result: Result) -> None:
    from normfit.report.plot_glm import draw_glm
    from normfit.report.plot_groups import draw_groups
    from normfit.report.plot_regression import draw_regression
    from normfit.report.plot_svm import draw_svm
    from normfit.report.plot_svr import draw_svr

    if isinstance(result, GroupedResult):
        draw_groups(figure, result)
    elif isinstance(result, RegressionResult) and result.family != "gaussian":
        draw_glm(figure, result)
    elif isinstance(result, RegressionResult):
        draw_regression(figure, result)
    elif isinstance(result, SvmResult):
        draw_svm(figure, result)
    elif isinstance(result, SvrResult):
        draw_svr(figure, result)
