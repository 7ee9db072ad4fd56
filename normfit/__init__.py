"""Least squares and support vector machines, from a file to a proven fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from normfit.errors import InputError, NormfitError, Notice, UsageError
from normfit.options import ReadOptions

if TYPE_CHECKING:
    from normfit.fit.regression import fit_regression
    from normfit.fit.svm import fit_svm
    from normfit.model.saved import load_model

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "NormfitError",
    "Notice",
    "ReadOptions",
    "UsageError",
    "fit_regression",
    "fit_svm",
    "load_model",
]

# Imported on first use, so that `normfit --help` does not wait for pandas.
_HOMES = {"fit_regression": "fit.regression", "fit_svm": "fit.svm", "load_model": "model.saved"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'normfit' has no attribute {name!r}")
    return getattr(import_module(f"normfit.{_HOMES[name]}"), name)
