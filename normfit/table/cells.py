"""What the text of one cell means: a number, a gap, a date or a level."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from normfit.options import ReadOptions, as_list

BLANK_LEVEL = "(blank)"
_GAP_WORDS = frozenset({"", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?", "<NA>"})
_GAP_WORDS_ANY_CASE = frozenset(word.lower() for word in _GAP_WORDS)
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NV|[A-Z][A-Z/0_]+[!?])")
_PUNCTUATION = re.compile(r"[\W_]*")

_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u3000\u2019\uffe5", "--    '¥"
)
# Other widths of a letter, digit or space. NFKC would go too far: it also turns m² into m2.
_LOOKALIKES = {code: plain for code, plain in _TO_ASCII.items() if chr(plain).isalnum() or chr(plain) == " "}
_INVISIBLE = " \t\r\n\0\x1a\u00a0\u3000\u200b\ufeff"
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD)"
_UNIT = r"(?!(?:st|nd|rd|th|[eE])$)(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪₫฿℃℉㎡])[^\s\d(),;|+-]{0,11}(?: [a-z]{1,4})?[23]?"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?P<prefix>{_CURRENCY})? ?(?(sign)|(?P<inner_sign>[-+])?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eEdD][-+]?[0-9]{1,4})?"
    rf" ?(?P<suffix>{_UNIT})?(?P<minus>-)?(?(open)\))"
)
_PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,20}\.[0-9]{4,30}")  # most cells, and never ambiguous
_LONGEST_NUMBER = 400


def _convention(decimal: str, thousands: str) -> re.Pattern[str]:
    in_threes = rf"[1-9]\d{{0,2}}(?P<mark>[{thousands}' ])\d{{3}}(?:(?P=mark)\d{{3}})*"
    in_lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}" if decimal == "." else r"\d"
    return re.compile(rf"(?P<whole>\d*|{in_threes}|{in_lakhs})(?:[{decimal}](?P<part>\d*))?")


_CONVENTIONS = {".": _convention(".", ","), ",": _convention(",", ".")}
_NO_MARKS = str.maketrans("", "", ".,' ")

_TIME = r"(?:[ T]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AaPp][Mm])? ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
DAY_AND_MONTH = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)({_TIME})")
_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?{_TIME}|\d{{4}}-(?:0[1-9]|1[0-2])|\d{{4}}年\d\d?月\d\d?日"
    rf"|(?:\d\d?[- ]{_MONTH}[- ](?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}}|{_MONTH}[- ]\d{{4}}){_TIME}"
)


class Numeral(NamedTuple):
    """A cell that reads as a number, spelt for float() under each decimal mark that it can have."""

    with_point: str | None
    with_comma: str | None
    unit: str

    def spelling(self, decimal: str) -> str | None:
        return self.with_point if decimal == "." else self.with_comma

    @property
    def proves(self) -> str | None:
        """The decimal mark, if only one is possible."""
        return "." if self.with_comma is None else "," if self.with_point is None else None

    @property
    def is_ambiguous(self) -> bool:
        return self.proves is None and self.with_point != self.with_comma


def trimmed(cell: str) -> str:
    text = cell.strip(_INVISIBLE)
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_LOOKALIKES)


@lru_cache(maxsize=1 << 14)
def numeral(cell: str) -> Numeral | None:
    if _PLAIN_DECIMAL.fullmatch(cell):
        return Numeral(cell, None, "")
    text = cell.strip(_INVISIBLE)
    text = (text if text.isascii() else text.translate(_TO_ASCII)).strip("'")
    if len(text) > _LONGEST_NUMBER or not (match := _NUMBER.fullmatch(text)):
        return None
    negations = [match["open"], match["minus"], match["sign"] == "-", match["inner_sign"] == "-"]
    if sum(map(bool, negations)) > 1:
        return None
    sign, exponent = "-" if any(negations) else "", "e" + (match["exponent"] or "e0")[1:]

    def spelt(decimal: str) -> str | None:
        parts = _CONVENTIONS[decimal].fullmatch(match["digits"])
        if not parts or (match["exponent"] and not (parts["whole"] or "0").isdigit()):
            return None
        return f"{sign}{parts['whole'].translate(_NO_MARKS)}.{parts['part'] or ''}{exponent}"

    found = Numeral(spelt("."), spelt(","), (match["prefix"] or "") + (match["suffix"] or ""))
    return found if found.with_point or found.with_comma else None


def is_date(cell: str) -> bool:
    text = cell.strip()
    if parts := DAY_AND_MONTH.fullmatch(text):
        lesser, greater = sorted((int(parts[1]), int(parts[3])))
        return 1 <= lesser <= 12 and greater <= 31
    return _DATE.fullmatch(text) is not None


def is_gap(cell: str) -> bool:
    """Whether this stands for no value among numbers."""
    text = cell.strip(_INVISIBLE)
    return text.lower() in _GAP_WORDS_ANY_CASE or bool(
        _PUNCTUATION.fullmatch(text) or _SPREADSHEET_ERROR.fullmatch(text)
    )


def plain_label(cell: str, decimal: str) -> str:
    """One spelling for each number, so that +1, 1.0 and '1' are the same label."""
    found = numeral(cell)
    spelling = found.spelling(decimal) if found and not found.unit else None
    if spelling is None or abs((value := Decimal(spelling)).adjusted()) > _LONGEST_NUMBER:
        return cell
    digits = f"{value:f}" if value else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def plain_level(cell: str, decimal: str) -> str:
    """Likewise, but a code such as 02134 keeps its zeros."""
    return cell if cell.isascii() and cell.isdigit() else plain_label(cell, decimal)


def sorted_levels(levels: Iterable[str]) -> list[str]:
    """Numbers by value, then words."""

    def key(level: str) -> tuple[bool, float, str]:
        found = numeral(level)
        plain = found.with_point if found and not found.unit else None
        return plain is None, float(plain or 0), level

    return sorted(levels, key=key)


@dataclass(frozen=True)
class Gaps:
    """The usual ways to write no value, and those that --missing adds."""

    words: frozenset[str]
    values: tuple[float, ...]

    @classmethod
    def of(cls, options: ReadOptions) -> "Gaps":
        words = frozenset(trimmed(word) for entry in as_list(options.missing) for word in entry.split(","))
        numerals = filter(None, map(numeral, words))
        return cls(words, tuple(float(found.with_point) for found in numerals if found.with_point and not found.unit))

    def among_numbers(self, cell: str) -> bool:
        return is_gap(cell) or trimmed(cell) in self.words

    def among_labels(self, label: str) -> bool:
        """Narrower, since + and - or Na can be a class."""
        if label in _GAP_WORDS or label in self.words or _SPREADSHEET_ERROR.fullmatch(label):
            return True
        found = numeral(label) if self.values else None
        return bool(found and found.with_point and float(found.with_point) in self.values)
