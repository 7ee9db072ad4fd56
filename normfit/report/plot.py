"""Writing a picture of a fit, in a style that colour-blind readers can follow."""

import logging
import warnings
from typing import Any

from normfit.fit.regression import RegressionResult
from normfit.fit.results import Result
from normfit.fit.svm import SvmResult
from normfit.output import FilePath, atomic_file, check_picture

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
}


def write_plot(result: Result, path: FilePath) -> None:
    kind = check_picture(path, result.model.inputs)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    from matplotlib import font_manager, rc_context
    from matplotlib.figure import Figure

    from normfit.report.plot_regression import draw_regression
    from normfit.report.plot_svm import draw_svm

    installed = {font.name for font in font_manager.fontManager.ttflist}
    families = ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed)]
    with rc_context({**_STYLE, "font.family": families}), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a missing glyph or a cramped layout spoils no fit
        figure = Figure(layout="constrained")
        if isinstance(result, RegressionResult):
            draw_regression(figure, result)
        elif isinstance(result, SvmResult):
            draw_svm(figure, result)
        with atomic_file(path) as stream:
            figure.savefig(stream, format=kind)
