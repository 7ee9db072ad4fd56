"""An ordered map over threads, with a bounded number of items in flight."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from normfit import machine

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Once glibc has freed a block this large, it reuses smaller ones instead of paging them in afresh for every item.
_RECYCLED_BYTES = 31 << 20
# A worker starts with an empty context, and so with one thread: the cores are full already.
_threads = ContextVar("threads", default=1)


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Let `ordered_map` use this many threads, or all cores.

    BLAS gets one: its threads spin against those of other processes, and its rounding varies with their number.
    """
    from threadpoolctl import threadpool_limits

    token = _threads.set(count or machine.core_count())
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        _threads.reset(token)


def thread_count() -> int:
    return _threads.get()


def ordered_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], *, max_threads: int | None = None
) -> Iterator[Outcome]:
    """Results come in the items' order, so merging them gives the same bits on any number of threads."""
    threads = min(thread_count(), max_threads or thread_count())
    remaining = iter(items)
    first_two = deque(islice(remaining, 2))
    is_serial = threads == 1 or len(first_two) < 2
    remaining = chain((first_two.popleft() for _ in range(len(first_two))), remaining)
    if is_serial:
        yield from map(work, remaining)
        return
    from concurrent.futures import ThreadPoolExecutor

    bytes(_RECYCLED_BYTES)
    pool = ThreadPoolExecutor(threads, initializer=_threads.set, initargs=(1,))
    try:
        yield from map_on(pool, work, remaining, in_flight=threads + 1)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def map_on(
    executor: "Executor", work: Callable[[Item], Outcome], items: Iterable[Item], *, in_flight: int
) -> Iterator[Outcome]:
    """Executor.map, but for its taking every item at once."""
    pending: deque[Future[Outcome]] = deque()
    for item in items:
        pending.append(executor.submit(work, item))
        if len(pending) >= in_flight:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
