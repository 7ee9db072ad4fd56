"""From the target's labels to classes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from normfit import limits
from normfit.design.levels import LevelFinder
from normfit.errors import InputError, listing, quoted
from normfit.table.cells import plain_label, sorted_levels, trimmed


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    of_label: Mapping[str, int]

    @classmethod
    def of(cls, labels: Iterable[str], target: str, positive: str | int | None) -> "Classes":
        ordered = sorted_levels(labels)
        if len(ordered) < 2:
            raise InputError(f"The target {target} has one class only ({ordered[0]}), and a classifier needs two.")
        if positive is None:
            return cls(tuple(ordered), {label: index for index, label in enumerate(ordered)})
        chosen = _find(str(positive), ordered, "--positive")
        others = [label for label in ordered if label != chosen]
        rest = "others" if chosen == "rest" else "rest"
        return cls((others[0] if len(others) == 1 else rest, chosen), {one: int(one == chosen) for one in ordered})

    def weights(
        self, wanted: Literal["balanced"] | Mapping[str, float] | None
    ) -> Literal["balanced"] | dict[int, float] | None:
        if wanted is None or wanted == "balanced":
            return wanted
        return {self.names.index(_find(label, self.names, "--class-weight")): w for label, w in wanted.items()}


def check_labels(
    target: str,
    labels: Collection[str],
    *,
    are_numbers: bool,
    many_allowed: bool,
    for_quantity: str = "use normfit regress, or add --epsilon E",
) -> None:
    most = limits.LEVELS if many_allowed else limits.CLASSES
    advice = "Name the classes' column with --target."
    if are_numbers:
        most = limits.NUMERIC_CLASSES
        advice = f"Name the classes' column with --target; for a quantity, {for_quantity}."
        if fraction := min((label for label in labels if "." in label), default=None):
            raise InputError(f"The target {target} holds {quoted(fraction)}, which is no class label. {advice}")
    if len(labels) > most:
        raise InputError(f"The target '{target}' has over {most:,} different values, too many for classes. {advice}")


def _find(text: str, labels: Collection[str], option: str) -> str:
    spellings = (trimmed(text), plain_label(text, "."), LevelFinder(frozenset(labels), "spelling", ".")(trimmed(text)))
    matches = [label for label in spellings if label in labels]
    matches = matches[:1] or [label for label in labels if label.casefold() == spellings[0].casefold()]
    if len(matches) != 1:
        raise InputError(f"{option}: there is no class '{text}'. The classes are {listing(labels, 30)}.")
    return matches[0]
