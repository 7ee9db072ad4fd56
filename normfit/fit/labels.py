"""From the target's labels to classes, and from --class-weight to a weight for each."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from normfit import limits
from normfit.errors import InputError, UsageError, listing, quoted
from normfit.options import Names, as_list
from normfit.table.cells import plain_label, sorted_levels, trimmed
from normfit.table.names import split_list

ClassWeight = Names | Mapping[str, float] | Mapping[int, float] | None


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
            return cls(tuple(ordered), {label: place for place, label in enumerate(ordered)})
        chosen = _find(str(positive), ordered, "--positive")
        others = [label for label in ordered if label != chosen]
        negative = others[0] if len(others) == 1 else "others" if chosen == "rest" else "rest"
        return cls((negative, chosen), {label: int(label == chosen) for label in ordered})

    def weights(
        self, wanted: Literal["balanced"] | Mapping[str, float] | None
    ) -> Literal["balanced"] | dict[int, float] | None:
        if wanted is None or wanted == "balanced":
            return wanted
        return {self.names.index(_find(label, list(self.names), "--class-weight")): w for label, w in wanted.items()}


def check_labels(target: str, are_numbers: bool, many_allowed: bool, labels: set[str]) -> None:
    advice = "Name the classes' column with --target" + (
        "; for a quantity, use normfit regress." if are_numbers else "."
    )
    if are_numbers and (fraction := min((label for label in labels if "." in label), default=None)):
        raise InputError(f"The target {target} holds {quoted(fraction)}, which is no class label. {advice}")
    most = limits.NUMERIC_CLASSES if are_numbers else limits.LEVELS if many_allowed else limits.CLASSES
    if len(labels) > most:
        raise InputError(f"The target '{target}' has over {most:,} different values, too many for classes. {advice}")


def _find(text: str, labels: list[str], option: str) -> str:
    spellings = (trimmed(text), plain_label(text, "."))
    matches = [label for label in spellings if label in labels]
    matches = matches[:1] or [label for label in labels if label.casefold() == spellings[0].casefold()]
    if len(matches) != 1:
        raise InputError(f"{option}: there is no class '{text}'. The classes are {listing(labels, 30)}.")
    return matches[0]


def parse_class_weight(given: ClassWeight) -> Literal["balanced"] | dict[str, float] | None:
    if isinstance(given, Mapping):
        pairs: list[tuple[object, object]] = list(given.items())
    elif as_list(given) in ([], ["balanced"]):
        return "balanced" if given else None
    else:
        pairs = [entry.rpartition("=")[::2] for entry in split_list(given, lambda text: text.count("=") == 1)]
    try:
        weights = {str(label): float(str(weight)) for label, weight in pairs}
    except ValueError:
        weights = {"": 0}
    if "" in weights or not all(0 < weight < math.inf for weight in weights.values()):
        raise UsageError("--class-weight takes balanced, or LABEL=WEIGHT pairs with weights above 0, such as yes=5.")
    return weights
