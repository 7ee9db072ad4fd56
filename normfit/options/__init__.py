"""Every option, declared and checked once. The command line and the Python API are both built from these classes.

Nothing here imports NumPy or pandas, so that --help is quick.
"""

from normfit.options.declare import Names, Progress, as_list, no_progress
from normfit.options.fitting import FitOptions, PredictOptions
from normfit.options.reading import SPACES, ReadOptions
from normfit.options.regression import RegressionOptions
from normfit.options.svm import SvmOptions

__all__ = [
    "SPACES",
    "FitOptions",
    "Names",
    "PredictOptions",
    "Progress",
    "ReadOptions",
    "RegressionOptions",
    "SvmOptions",
    "as_list",
    "no_progress",
]
