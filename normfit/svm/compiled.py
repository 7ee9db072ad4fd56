"""Running a hot loop as plain Python or through numba, whichever will finish first."""

import threading
from collections.abc import Callable
from typing import Any, cast

_LOAD_SECONDS = 0.4  # importing numba and loading a cached function
_loaded: dict[Callable[..., Any], Callable[..., Any]] = {}
_lock = threading.Lock()


class Loop:
    """Costs are estimated, not timed, so that a job takes the same path on every run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._spent = function, 0.0

    def choose(self, seconds: float, seconds_ahead: float) -> Callable[..., Any]:
        """Given what this call would cost uncompiled, and what the next few would."""
        if self._function in _loaded or self._spent + seconds + seconds_ahead > _LOAD_SECONDS:
            return _compiled(self._function)
        self._spent += seconds
        return self._function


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
