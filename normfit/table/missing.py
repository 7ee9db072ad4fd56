"""Which cells mean no value: the usual words, with what --missing adds and --not-missing takes away."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from normfit.options import Names, ReadOptions, as_list
from normfit.table.cells import is_missing_number, is_missing_word, numeral, trimmed

_COMPARISONS = ("", "<", ">", "!", "=", "~")  # so that <=0.1 and >=90 are words, not columns with a value


class Rule(NamedTuple):
    column: str | None  # as the user typed it; None for every column
    word: str
    is_missing: bool


def rules_of(options: ReadOptions) -> tuple[Rule, ...]:
    return (*_parsed(options.missing, is_missing=True), *_parsed(options.not_missing, is_missing=False))


def _parsed(entries: Names, *, is_missing: bool) -> Iterator[Rule]:
    """In a=0,-1 both values are for column a."""
    for entry in as_list(entries):
        column = None
        for item in entry.split(","):
            name, _, word = item.partition("=")
            if "=" in item and name.strip() not in _COMPARISONS:
                column = name
            else:
                word = item
            yield Rule(column, trimmed(word), is_missing)


@dataclass(frozen=True)
class Missing:
    """For one column. A rule that names the column overrides one for all."""

    added: frozenset[str] = frozenset()
    kept: frozenset[str] = frozenset()
    kept_by_name: frozenset[str] = frozenset()  # among numbers, only these are kept: NA cannot be a number there

    @classmethod
    def of(cls, general: Iterable[Rule], own: Iterable[Rule] = ()) -> "Missing":
        own = list(own)
        verdicts = {rule.word: rule.is_missing for rule in [*general, *own]}
        added = frozenset(word for word, is_missing in verdicts.items() if is_missing)
        kept = frozenset(verdicts) - added
        return cls(added, kept, kept & {rule.word for rule in own})

    @cached_property
    def values(self) -> tuple[float, ...]:
        """Numbers among the added words, which match by value."""
        numerals = filter(None, map(numeral, sorted(self.added)))
        return tuple(float(found.with_point) for found in numerals if found.with_point and not found.unit)

    def among_numbers(self, text: str) -> bool:
        """Of a trimmed cell, as are those below."""
        return text in self.added or (is_missing_number(text) and text not in self.kept_by_name)

    def among_levels(self, text: str) -> bool:
        return text not in self.kept and (is_missing_word(text) or self.is_added(text))

    def is_added(self, text: str) -> bool:
        found = numeral(text) if self.values else None
        return text in self.added or bool(found and found.with_point and float(found.with_point) in self.values)
