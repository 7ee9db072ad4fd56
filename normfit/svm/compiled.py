"""Running a hot loop as plain Python or through numba, whichever will finish first."""

import threading
from collections.abc import Callable
from typing import Any, cast

_LOAD_SECONDS = 0.4  # importing numba and loading a cached function
_loaded: dict[Callable[..., Any], Callable[..., Any]] = {}
_spent: dict[Callable[..., Any], float] = {}  # over all fits, since classes and folds make many small ones
_lock = threading.Lock()


def quicker_form(function: Callable[..., Any], seconds: float, seconds_ahead: float) -> Callable[..., Any]:
    """Given what this call would cost uncompiled, and what the next few would. Estimates, unlike timings, repeat."""
    _spent[function] = _spent.get(function, 0.0) + seconds
    return _compiled(function) if function in _loaded or _spent[function] + seconds_ahead > _LOAD_SECONDS else function


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    with _lock:
        if function not in _loaded:
            from numba import njit

            try:
                machine_code = njit(nogil=True, cache=True)(function)
            except RuntimeError:  # there is no folder that the cache can be written to
                machine_code = njit(nogil=True)(function)
            _loaded[function] = cast("Callable[..., Any]", machine_code)
        return _loaded[function]
