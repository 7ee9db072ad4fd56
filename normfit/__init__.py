"""Least squares and support vector machines, from a file to a proven fit."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from normfit.errors import InputError, NormfitError, Notice, UsageError
from normfit.options import ReadOptions
from normfit.version import __version__

if TYPE_CHECKING:
    from normfit.api.model import load_model
    from normfit.api.regression import fit_regression
    from normfit.api.svm import fit_svm

__all__ = [
    "InputError",
    "NormfitError",
    "Notice",
    "ReadOptions",
    "UsageError",
    "__version__",
    "fit_regression",
    "fit_svm",
    "load_model",
]

# Imported on first use, so that `normfit --help` does not wait for pandas.
_HOMES = {"fit_regression": "api.regression", "fit_svm": "api.svm", "load_model": "api.model"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'normfit' has no attribute {name!r}")
    return getattr(import_module(f"normfit.{_HOMES[name]}"), name)
