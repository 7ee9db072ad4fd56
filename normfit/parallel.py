"""An ordered map over threads, with a bounded number of items in flight."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar, cast

if TYPE_CHECKING:
    from concurrent.futures import Future

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
# Once glibc has freed a block this large, it reuses smaller ones instead of paging them in afresh for every item.
_RECYCLED_BYTES = 31 << 20
_WORKER = "normfit worker"


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def serial_blas() -> AbstractContextManager[object]:
    """Keep BLAS to one thread: ours fill the cores, and its rounding varies with its thread count."""
    from threadpoolctl import threadpool_limits

    return cast("AbstractContextManager[object]", threadpool_limits(1, "blas"))


def ordered_map(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Results come in the items' order, so merging them gives the same bits on any number of cores."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2 or threading.current_thread().name.startswith(_WORKER):  # the cores are full already
        yield from map(work, chain(first, remaining))
        return
    from concurrent.futures import ThreadPoolExecutor

    bytes(_RECYCLED_BYTES)
    workers = core_count()
    pending: deque[Future[Outcome]] = deque()
    remaining = chain(iter(first), remaining)
    del first
    pool = ThreadPoolExecutor(workers, _WORKER)
    try:
        for item in remaining:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
