"""Running a hot loop as plain Python or through numba, whichever will finish first.

The two forms may round differently. So the choice rests on estimates made within one fit, never on timings or on what
the process has run before.
"""

import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_LOAD_SECONDS = 0.4  # importing numba and loading a cached function
# About what any fit costs anyway. Without it, one slightly longer fit among hundreds would load numba.
_MIN_INTERPRETED_SECONDS = 0.005
_MANY_FITS = 1_000  # so many repay the loading however short each is
_dispatchers: dict[Callable[..., object], Any] = {}  # saves loading twice; it has no say in the choice
_lock = threading.Lock()


class HotLoop(Generic[Arguments, Result]):
    """One solver's use of a function: interpreted, until that would have cost more than loading numba."""

    def __init__(self, function: Callable[Arguments, Result], similar_fits: int) -> None:
        """The cost of loading is shared among `similar_fits`."""
        self._function = function
        self._seconds_left = max(_LOAD_SECONDS / similar_fits, _MIN_INTERPRETED_SECONDS)
        self._is_compiled = similar_fits >= _MANY_FITS

    def quicker_form(self, *, seconds: float, seconds_ahead: float) -> Callable[Arguments, Result]:
        """Given what this call would cost interpreted, and what the next few would."""
        self._seconds_left -= seconds
        if seconds_ahead > self._seconds_left:
            self._is_compiled = True
        return self._call_compiled if self._is_compiled else self._function

    def _call_compiled(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        dispatcher = _dispatcher(self._function)
        try:
            result: Result = dispatcher(*arguments, **keywords)
        except Exception:  # unpickling a damaged cache file can raise nearly anything
            if tuple(dispatcher.typeof_pyval(value) for value in arguments) in dispatcher.signatures:
                raise  # it was loaded, so the error is the function's own
            result = _dispatcher(self._function, damaged=dispatcher)(*arguments, **keywords)
        return result


def _dispatcher(function: Callable[..., object], damaged: object = None) -> Any:
    """numba's form of the function. `damaged` is an earlier one, which failed to load its cache."""
    with _lock:
        if _dispatchers.get(function) is damaged:
            from numba import njit

            try:
                dispatcher = njit(nogil=True, cache=True)(function)
                if damaged is not None:
                    dispatcher.recompile()  # empties the cache's index, so the next call writes the files afresh
            except (RuntimeError, OSError):  # there is no folder that the cache can be written to
                dispatcher = njit(nogil=True)(function)
            _dispatchers[function] = dispatcher
        return _dispatchers[function]
