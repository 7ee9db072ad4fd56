"""Finding the column that a user means."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from normfit.errors import InputError, listing
from normfit.options import Names, as_list
from normfit.table.cells import trimmed

_SPARSE_FEATURE = re.compile(r"x(0|[1-9][0-9]{0,6})")
_MOST_COMMAS = 5  # a name with more can be given in an option of its own


@dataclass(frozen=True)
class Finder:
    names: Sequence[str]
    label: str
    is_sparse: bool = False

    @cached_property
    def _exact(self) -> frozenset[str]:
        return frozenset(self.names)

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self.names:
            folded.setdefault(name.casefold(), []).append(name)
        return folded

    def __contains__(self, name: str) -> bool:
        return name in self._exact or (self.is_sparse and bool(_SPARSE_FEATURE.fullmatch(name)))

    def by_name(self, text: str) -> str | None:
        """Exactly, or else ignoring case and outer spaces."""
        for name in (text, trimmed(text)):
            if name in self:
                return name
        matches = self._folded.get(trimmed(text).casefold(), [])
        if len(matches) > 1:
            raise InputError(f"'{text}' could be any of the columns {listing(matches)}. Type its case exactly.")
        return matches[0] if matches else None

    def find(self, text: str) -> str | None:
        """By name, or else by position from 1."""
        if name := self.by_name(text):
            return name
        digits = text.strip()
        if not (digits.isdecimal() and len(digits) < 8):
            return None
        if self.is_sparse:
            return f"x{int(digits)}"
        return self.names[int(digits) - 1] if 1 <= int(digits) <= len(self.names) else None

    def unknown(self, text: str, option: str) -> InputError:
        from difflib import get_close_matches

        nearest = [self._folded[key][0] for key in get_close_matches(trimmed(text).casefold(), self._folded, 3, 0.5)]
        hint = f"Nearest: {listing(nearest)}." if nearest else f"Its columns are {listing(self.names, 20)}."
        return InputError(f"{option}: {self.label} has no column '{text}'. {hint}")

    def one(self, text: str | int, option: str) -> str:
        if (name := self.find(str(text))) is None:
            raise self.unknown(str(text), option)
        return name

    def many(self, names: Names | None, option: str) -> list[str]:
        return list(dict.fromkeys(self.one(item, option) for item in split_list(names, self.by_name)))


def split_list(names: Names | None, is_whole: Callable[[str], object]) -> list[str]:
    """Split at commas, except those inside an item that `is_whole` knows."""
    return [item for entry in as_list(names) for item in split_at(",", entry, is_whole) if item.strip()]


def split_at(
    mark: str, text: str, is_whole: Callable[[str], object], is_open: Callable[[str], bool] = lambda _: False
) -> list[str]:
    """Longest first, since a name may hold the mark. Any other item runs on while it `is_open`."""
    items = []
    parts = text.split(mark)
    while parts:
        longest = _MOST_COMMAS if mark == "," else len(parts)
        sizes = [len(parts), *range(min(len(parts) - 1, longest), 1, -1)]
        size = next((size for size in sizes if size > 1 and is_whole(mark.join(parts[:size]))), 1)
        if size == 1 and is_open(parts[0]) and not is_whole(parts[0]):
            size = next((size for size in range(2, len(parts)) if not is_open(mark.join(parts[:size]))), len(parts))
        items.append(mark.join(parts[:size]))
        del parts[:size]
    return items
