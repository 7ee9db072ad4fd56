"""The options of a fit as they would be typed, for its saved model to record."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from normfit.options.declare import as_list, flags_of
from normfit.options.fitting import RUNNING, FitOptions

# Each flag's values, once for each time that it is given. A switch has none.
GivenOptions = dict[str, list[str]]
_PATHS = ("residuals",)


def given_options(options: FitOptions) -> GivenOptions:
    """Those that differ from their defaults, but for paths and for where the job ran."""
    return _given(options) | _given(options.reading)


def _given(options: Any) -> GivenOptions:
    defaults = {field.name: field.default for field in fields(options)}
    given: GivenOptions = {}
    for name, flag in flags_of(type(options)).items():
        value = getattr(options, name)
        if flag.panel == RUNNING or name in _PATHS or _words(value) == _words(defaults[name]):
            continue
        if flag.metavar:
            given[flag.name] = _words(value)
        elif "/" in flag.name:
            on, off = flag.name.split("/")
            given[on if value else off] = []
        else:
            given[flag.name] = []
    return given


def _words(value: Any) -> list[str]:
    return [f"{key}={entry}" for key, entry in value.items()] if isinstance(value, Mapping) else as_list(value)
