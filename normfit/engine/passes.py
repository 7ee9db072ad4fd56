"""A pass is a picklable task for each partition, and an associative merge of what the tasks return."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Protocol, TypeVar

from normfit import machine
from normfit.options import Progress, no_progress
from normfit.parallel import Outcome, map_on, ordered_map

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Values merge in a tree of this many branches. Its shape depends only on their number, and so do the result's bits.
FAN_IN = 32
# Partitions in flight may take this much between them, so that memory does not grow with the number of cores.
_WORKING_BYTES = 192 << 20
_WORKING_SHARE = 0.25  # ... or this share of a small container's memory
_BYTES_PER_INPUT_BYTE = 8  # its text, pandas' tokens, the numbers and the design
_EXECUTOR_QUEUE = 8


class Partition(Protocol):
    @property
    def size(self) -> int:
        """In bytes."""

    @property
    def share(self) -> float | None:
        """Of the pass that is done with this partition, where that is known."""


Part = TypeVar("Part", bound=Partition)


@dataclass(frozen=True)
class Engine:
    """Tasks run on the threads of `parallel.using_threads`, or on `executor` if there is one."""

    threads: int | None = None  # as the user set them
    progress: Progress = no_progress
    executor: "Executor | None" = None

    def map(self, task: Callable[[Part], Outcome], partitions: Iterable[Part], stage: str) -> Iterator[Outcome]:
        """The outcomes in the partitions' order."""
        remaining = iter(partitions)
        waiting = [first] if (first := next(remaining, None)) else []
        threads = self.threads or _affordable_threads(first.size if first else 0)
        del first

        def announced() -> Iterator[Part]:
            while partition := waiting.pop() if waiting else next(remaining, None):
                self.progress(stage, partition.share)
                yield partition

        if self.executor:
            return map_on(self.executor, task, announced(), in_flight=_EXECUTOR_QUEUE)
        return ordered_map(task, announced(), max_threads=threads)

    def reduce(
        self,
        task: Callable[[Part], Outcome],
        merge: Callable[[Outcome, Outcome], Outcome],
        partitions: Iterable[Part],
        stage: str,
    ) -> Outcome:
        return merge_in_tree(merge, self.map(task, partitions, stage))


def _affordable_threads(partition_bytes: int) -> int | None:
    working_bytes = _BYTES_PER_INPUT_BYTE * partition_bytes
    if working_bytes * 64 < _WORKING_BYTES:
        return None
    budget = min(_WORKING_BYTES, _WORKING_SHARE * machine.memory_bytes())
    return max(int(budget // working_bytes), 2)


def merge_in_tree(merge: Callable[[Outcome, Outcome], Outcome], values: Iterable[Outcome]) -> Outcome:
    """At each height of the tree, one partial result is held."""
    partial: list[tuple[int, int, Outcome]] = []  # its height, the branches merged so far, and their value
    for value in values:
        height = 0
        while True:
            branches = 1
            if partial and partial[-1][0] == height:
                _, earlier_branches, earlier = partial.pop()
                branches = earlier_branches + 1
                value = merge(earlier, value)
                del earlier
            if branches < FAN_IN:
                break
            height += 1
        partial.append((height, branches, value))
    return reduce(lambda later, earlier: merge(earlier, later), (value for _, _, value in reversed(partial)))
