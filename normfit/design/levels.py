"""Which spellings are one level."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from normfit.table.block import are_digits
from normfit.table.cells import numeral, plain_label

# How a new cell finds its level, if none is spelt as it is. The last two are for models of format 1.
Matching = Literal["spelling", "number", "exact"]
_LONGEST_CODE = 2


def numbered(levels: Collection[str]) -> dict[str, int]:
    return dict(zip(levels, range(len(levels)), strict=True))


def whole_number(level: str, decimal: str) -> str | None:
    """The plain spelling, unless it is padded with zeros or has an exponent, as codes may."""
    if level.isascii() and level.isdigit():
        return None if level[0] == "0" and level != "0" else level
    digits = level.lstrip("+-'")
    if not (digits[:1].isdigit() and digits[-1].isdigit()) or not (found := numeral(level)) or found.unit:
        return None
    is_padded = digits[0] == "0" and digits[1:2].isdigit()
    plain = plain_label(level, found.proves or decimal)
    return plain if plain.lstrip("-").isdigit() and not is_padded and not any(map(str.isalpha, level)) else None


def _folded(level: str) -> str:
    return (level.removesuffix(".") or level).casefold()


def _is_plainly_cased(level: str) -> bool:
    return level in (level.lower(), level.upper(), level.title(), level.capitalize())


def are_short_codes(levels: Iterable[str]) -> bool:
    return all(len(_folded(level)) <= _LONGEST_CODE for level in levels if level[0] != "(")


def spelling_key(level: str, decimal: str, *, keeps_case: bool) -> str:
    """The same for spellings that merge. Case is kept among short codes."""
    if number := whole_number(level, decimal):
        return number
    return level if keeps_case or not _is_plainly_cased(level) else _folded(level)


def merged_spellings(counts: Mapping[str, int], decimal: str) -> dict[str, str]:
    """From each level that gets another name, to that name."""
    if are_digits(counts):
        return {}
    numbers = {level: number for level in counts if (number := whole_number(level, decimal))}
    if len(numbers) == len(counts):
        return {level: number for level, number in numbers.items() if level != number}
    if not numbers and len(set(map(_folded, counts))) == len(counts):
        return {}
    groups: dict[tuple[bool, str], list[str]] = {}
    for level in counts:
        groups.setdefault((level in numbers, numbers.get(level) or _folded(level)), []).append(level)
    are_codes = are_short_codes(counts)
    aliases: dict[str, str] = {}
    for (is_number, _), spellings in groups.items():
        if len(spellings) > 1 and (is_number or (not are_codes and all(map(_is_plainly_cased, spellings)))):
            commonest = min(spellings, key=lambda level: (-counts[level], len(level), level.swapcase()))
            aliases |= {level: commonest for level in spellings if level != commonest}
    return aliases


def _loose(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())


def lookalikes(levels: Collection[str]) -> list[list[str]]:
    if are_digits(levels):
        return []
    words = [level for level in levels if not level.isdigit() or not level.isascii()]
    loose = list(map(_loose, words))
    if len(set(loose)) == len(words):
        return []
    groups: dict[str, list[str]] = {}
    for key, level in zip(loose, words, strict=True):
        groups.setdefault(key, []).append(level)
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)


@dataclass(frozen=True)
class LevelFinder:
    """Finds a model's level for a cell of a new file, by the rules that merged them in the fit."""

    levels: frozenset[str]
    matching: Matching
    decimal: str

    @cached_property
    def _by_number(self) -> dict[str, str]:
        return {number: level for level in self.levels if (number := whole_number(level, "."))}

    @cached_property
    def _by_folding(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for level in () if are_short_codes(self.levels) else self.levels:
            groups.setdefault(_folded(level), []).append(level)
        return groups

    def __call__(self, cell: str) -> str:
        """The cell itself if it is no level."""
        if self.matching == "number":
            return cell if cell.isascii() and cell.isdigit() else plain_label(cell, self.decimal)
        if cell in self.levels or (self.matching == "exact" and cell.casefold() not in ("true", "false")):
            return cell
        if number := whole_number(cell, self.decimal):
            return self._by_number.get(number, cell)
        alike = self._by_folding.get(_folded(cell), [])
        return alike[0] if len(alike) == 1 and _is_plainly_cased(cell) and _is_plainly_cased(alike[0]) else cell
