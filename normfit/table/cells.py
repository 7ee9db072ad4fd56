"""What the text of one cell means: a number, a missing value, a date or a level."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

BLANK_LEVEL = "(blank)"
_MISSING_WORDS = frozenset({"", "NA", "N/A", "n/a", "N/a", "NaN", "nan", "NAN", "null", "Null", "NULL", "?", "<NA>"})
_MISSING_WORDS_ANY_CASE = frozenset(word.lower() for word in _MISSING_WORDS)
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
# Accounting format puts the currency outside the brackets of a loss, and writes 0 as a dash.
_BRACKETS_AFTER_CURRENCY = re.compile(rf"({_CURRENCY}) *\( *(.*)")
_BRACKETS_BEFORE_CURRENCY = re.compile(rf"(\(.*)\) *({_CURRENCY})")
_PADDED_CURRENCY = re.compile(rf"({_CURRENCY})  +")
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY}) *[-—]{{1,2}}|[-—]{{1,2}} *({_CURRENCY})")
_SCALED_UNIT = re.compile(rf"({_CURRENCY})?([kKMB]|m|bn?)")
_EXPONENTS = {"k": 3, "m": 6, "b": 9, "bn": 9}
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
NAMED_MONTH_SHORT_YEAR = re.compile(rf"(\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(\d\d)({_TIME})")
_DATE = re.compile(
    rf"\d{{4}}([-/.])\d\d?\1\d\d?{_TIME}|\d{{4}}-(?:0[1-9]|1[0-2])|\d{{4}}年\d\d?月\d\d?日"
    rf"|(?:\d\d?[- ]{_MONTH}[- ](?:\d{{4}}|\d\d)|{_MONTH} \d\d?,? (?:\d{{4}}|\d\d)|{_MONTH}[- ]\d{{4}}){_TIME}"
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


def trimmed(cell: str) -> str:
    text = cell.strip(_INVISIBLE)
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_LOOKALIKES)


@lru_cache(maxsize=1 << 14)
def numeral(cell: str) -> Numeral | None:
    if _PLAIN_DECIMAL.fullmatch(cell):
        return Numeral(cell, None, "")
    text = cell.strip(_INVISIBLE)
    text = (text if text.isascii() else text.translate(_TO_ASCII)).strip("'")
    if len(text) > _LONGEST_NUMBER:
        return None
    if not (match := _NUMBER.fullmatch(text) or _NUMBER.fullmatch(_without_accounting_format(text))):
        return None
    negations = [match["open"], match["minus"], match["sign"] == "-", match["inner_sign"] == "-"]
    if sum(map(bool, negations)) > 1:
        return None
    sign = "-" if any(negations) else ""
    exponent = "e" + (match["exponent"] or "e0")[1:]

    def spelt(decimal: str) -> str | None:
        parts = _CONVENTIONS[decimal].fullmatch(match["digits"])
        if not parts or (match["exponent"] and not (parts["whole"] or "0").isdigit()):
            return None
        return f"{sign}{parts['whole'].translate(_NO_MARKS)}.{parts['part'] or ''}{exponent}"

    found = Numeral(spelt("."), spelt(","), (match["prefix"] or "") + (match["suffix"] or ""))
    return found if found.with_point or found.with_comma else None


def _without_accounting_format(text: str) -> str:
    if zero := _ACCOUNTING_ZERO.fullmatch(text):
        return (zero[1] or zero[2]) + "0"
    if loss := _BRACKETS_AFTER_CURRENCY.fullmatch(text):
        return f"({loss[1]}{loss[2]}"
    if loss := _BRACKETS_BEFORE_CURRENCY.fullmatch(text):
        return f"{loss[1]}{loss[2]})"
    return _PADDED_CURRENCY.sub(r"\1", text)


def split_scale(unit: str) -> tuple[str, int]:
    """$K is $ and a power of 3. Without a currency, a small m or b is metres or bits."""
    parts = _SCALED_UNIT.fullmatch(unit)
    if not parts or (not parts[1] and parts[2] in ("m", "b")):
        return unit, 0
    return parts[1] or "", _EXPONENTS[parts[2].lower()]


def is_value(cell: str) -> bool:
    return bool(numeral(cell)) or is_date(cell)


def is_date(cell: str) -> bool:
    text = cell.strip()
    if parts := DAY_AND_MONTH.fullmatch(text):
        lesser, greater = sorted((int(parts[1]), int(parts[3])))
        return 1 <= lesser <= 12 and greater <= 31
    return _DATE.fullmatch(text) is not None


def is_missing_word(text: str) -> bool:
    """Whether this trimmed cell stands for no value in any column. It is narrow, since + and - or Na can be levels."""
    return text in _MISSING_WORDS or (text[0] == "#" and bool(_SPREADSHEET_ERROR.fullmatch(text)))


def is_missing_number(cell: str) -> bool:
    """Whether this stands for no value among numbers."""
    text = cell.strip(_INVISIBLE)
    if text.lower() in _MISSING_WORDS_ANY_CASE or _SPREADSHEET_ERROR.fullmatch(text):
        return True
    return bool(_PUNCTUATION.fullmatch(text)) and not numeral(text)


def plain_label(cell: str, decimal: str) -> str:
    """One spelling for each number, so that +1, 1.0 and '1' are the same label."""
    found = numeral(cell)
    spelling = found.spelling(decimal) if found and not found.unit else None
    if spelling is None or abs((value := Decimal(spelling)).adjusted()) > _LONGEST_NUMBER:
        return cell
    digits = f"{value:f}" if value else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def sorted_levels(levels: Iterable[str]) -> list[str]:
    """Numbers by value, then words."""

    def key(level: str) -> tuple[bool, float, str]:
        if level.isascii() and level.isdigit():  # the usual codes, without the cost of parsing
            return False, float(level), level
        found = numeral(level)
        plain = found.with_point if found and not found.unit else None
        return plain is None, float(plain or 0), level

    return sorted(levels, key=key)
