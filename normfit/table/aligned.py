"""In a table separated by spaces, a blank cell or one with a space in it shows only by where the words stand."""

import re
from collections.abc import Iterable
from itertools import pairwise

_WORD = re.compile(r"\S+")
Spans = list[tuple[int, int]]


def _words(line: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(line.expandtabs()))


def column_spans(lines: Iterable[str], width: int) -> Spans:
    """From where to where each column runs in the full rows; empty unless they are padded into line."""
    full = [words for words in map(_words, lines) if len(words) == width]
    columns = zip(*full, strict=True)
    spans = [(min(word.start() for word in column), max(word.end() for word in column)) for column in columns]
    is_padded = any("  " in words[0].string for words in full)
    return spans if is_padded and all(left[1] < right[0] for left, right in pairwise(spans)) else []


def cells_by_place(line: str, spans: Spans, width: int) -> list[str] | None:
    """For a line with too few or too many words. None if their places do not tell."""
    if not spans:
        return cells if len(cells := line.split(" ")) == width else None
    cells, column, end = [""] * width, -1, -2
    for word in _words(line):
        under = [at for at, (start, stop) in enumerate(spans) if start < word.end() and word.start() < stop]
        if len(under) != 1 and (under or word.start() > end + 1):
            return None
        column, end = under[0] if under else column, word.end()
        cells[column] = f"{cells[column]} {word[0]}".strip()
    return cells
