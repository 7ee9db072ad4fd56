"""The words that a total or a summary is labelled with. A word alone never skips a row: see summaries.py."""

import re
from collections.abc import Iterator
from typing import Literal

from normfit.table.reader import Cells

Statistic = Literal[
    "sum", "mean", "sum or mean", "sd", "se", "cv", "variance", "min", "max", "range", "count", "quantile"
]

_SUMS = (
    "total totals subtotal subtotals totale totaal totales totaux totalt gesamt insgesamt итого всего "
    "sum sums summe zwischensumme gesamtergebnis somme suma soma"
)
_MEANS = "mean means average averages avg mittelwert durchschnitt moyenne promedio среднее"
# These may stand among other words, as in East Total or Mean (n = 5).
_WORDS: dict[str, Statistic] = {**dict.fromkeys(_SUMS.split(), "sum"), **dict.fromkeys(_MEANS.split(), "mean")}
_CHARACTERS: dict[str, Statistic] = {
    **dict.fromkeys(["合计", "总计", "小计", "合計", "総計", "小計", "합계"], "sum"),
    **dict.fromkeys(["平均", "均值", "평균"], "mean"),
}
# These are names and codes too, so they count only as a whole cell, beside one of the others or at a table's end.
_WHOLE_CELLS: dict[str, Statistic] = {
    **dict.fromkeys(["sd", "s d", "std", "stdev", "stddev", "stdevp", "stddevp", "stdev s", "stdev p"], "sd"),
    **{f"{start} {end}": "sd" for start in ("st", "std", "standard") for end in ("dev", "deviation")},
    **dict.fromkeys(["se", "sem", "s e", "std err", "std error", "standard error"], "se"),
    **dict.fromkeys(["cv", "c v", "rsd", "coefficient of variation"], "cv"),
    **dict.fromkeys(["var", "variance"], "variance"),
    **dict.fromkeys(["min", "minimum"], "min"),
    **dict.fromkeys(["max", "maximum"], "max"),
    "range": "range",
    **dict.fromkeys(["n", "count"], "count"),
    **dict.fromkeys(["median", "mode", "lower quartile", "upper quartile"], "quantile"),
}
_FIRST_WORDS = ("all", "overall")  # alone, or as in All regions; they count where those above do
_QUARTILES = ("25%", "50%", "75%")
_MOST_WORDS = 8
_LONGEST_WHOLE_CELL = 30
_LETTERS = re.compile(r"[^\W\d_]+")
_BRACKETS = re.compile(r"\(.*\)")
_KEEP_LETTERS = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalpha() else " ") for byte in range(256)
)
_ASCII_WORDS = {word.encode() for word in [*_WORDS, "grand"] if word.isascii()}
_OTHER_WORDS = [word for word in [*_WORDS, *_CHARACTERS] if not word.isascii()]


def sure_statistic(cell: str) -> Statistic | None:
    words = _LETTERS.findall(cell.casefold())
    if len(words) > _MOST_WORDS:
        return None
    if words[:1] == ["grand"] and (statistic := statistic_of_group(cell)):
        return statistic
    found = {_WORDS[word] for word in words if word in _WORDS}
    found |= {statistic for characters, statistic in _CHARACTERS.items() if characters in cell}
    return "sum or mean" if len(found) > 1 else next(iter(found), None)  # as in Total / average


def possible_statistic(cell: str) -> Statistic | None:
    if cell in _QUARTILES:
        return "quantile"
    if len(cell) > _LONGEST_WHOLE_CELL or any(map(str.isdigit, _BRACKETS.sub("", cell))):
        return None
    words = _LETTERS.findall(_BRACKETS.sub("", cell).casefold())
    if words and words[0] in _FIRST_WORDS:
        return "sum or mean"
    return _WHOLE_CELLS.get(" ".join(words))


def statistic_of_group(cell: str) -> Statistic | None:
    """As Excel's subtotals are labelled, East Max for one. They come with a Grand Max."""
    words = cell.casefold().split()
    return _WHOLE_CELLS.get(words[-1]) if len(words) > 1 and len(words[-1]) > 2 else None


def says_total(cell: str) -> bool:
    return sure_statistic(cell) == "sum" and "sum" not in cell.casefold().split()


def may_hold_sure_word(text: bytes) -> bool:
    """A quick look at many cells at once, which spares most columns a look at each."""
    letters = text.translate(_KEEP_LETTERS, b"0123456789")
    if not _ASCII_WORDS.isdisjoint(letters.split()):
        return True
    folded = "" if letters.isascii() else letters.decode(errors="replace").casefold()
    return any(word in folded for word in _OTHER_WORDS)


def sure_labels(cells: Cells) -> Iterator[str]:
    for levels in cells.text.values():
        if may_hold_sure_word("\n".join(levels.names).encode(errors="replace")):
            yield from filter(sure_statistic, levels.names)
    for starts in cells.unused.values():
        if may_hold_sure_word(starts.tobytes()):
            yield from filter(sure_statistic, (cell.decode(errors="replace") for cell in set(starts.tolist())))
