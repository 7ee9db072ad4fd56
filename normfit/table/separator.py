"""Which character separates the fields."""

from collections import Counter
from collections.abc import Sequence

from normfit.options import SPACES
from normfit.table.cells import is_value, numeral
from normfit.table.records import WIDE_SPACES, split_line

NAMES = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars", SPACES: "spaces", WIDE_SPACES: "spaces"}
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 60, 400
_SPACE_HANDICAP = 0.25  # ordinary text has spaces too
_LONE_COLUMN_SCORE = 0.3  # beats a separator that only a title holds


def _tidiness(cells: list[str]) -> tuple[float, float]:
    """The shares of the cells that are values, and that hold what looks like another separator."""
    words = [cell for cell in cells if not is_value(cell)]
    mixed = sum(any(mark in word for mark in ",;|\t") for word in words)
    return (1 - len(words) / len(cells), mixed / len(cells)) if cells else (0, 0)


def _score(lines: Sequence[str], separator: str) -> float:
    rows = [split_line(line, separator) for line in lines]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return -2
    width, count = max(widths.items(), key=lambda item: (item[1], item[0]))
    full = [row for row in rows if len(row) == width]
    values, mixed = _tidiness([cell for row in full for cell in row[:30] if cell.strip()])
    share = count / len(rows)
    if separator in (SPACES, WIDE_SPACES):
        return share * (1 + values - mixed) - _SPACE_HANDICAP if values else -2
    return share * (1 + values - mixed / 2)


def guess_separator(lines: Sequence[str], decimal: str | None, model_names: frozenset[str]) -> str:
    """The one that cuts most lines into equally many tidy cells."""
    filled = [line for line in lines if line.strip()]
    sample = [line for line in filled if not line.lstrip().startswith("#")] or filled
    sample = sample[: _SAMPLE_LINES // 2] + sample[_SAMPLE_LINES // 2 :][-_SAMPLE_LINES // 2 :]
    if sum(map(len, sample)) > _SAMPLE_LINES * _SAMPLE_CHARACTERS * 10:
        sample = sample[:2] + sample[2:][-4:]
    present = [separator for separator in NAMES if any(separator in line.strip(" ") for line in sample)]
    absent = next((separator for separator in ",;\t|" if separator not in present), ",")
    if any({line.strip('" ').casefold()} == model_names for line in sample):
        return absent  # the header is the model's one column
    if decimal == "," and "," in present and all(numeral(line) for line in sample if "," in line):
        return ";"  # one column, with decimal commas
    scores = {separator: _score(sample, separator) for separator in present}
    values, mixed = _tidiness(sample)
    if scores and max(scores.values()) > _LONE_COLUMN_SCORE + values - mixed:
        return max(scores, key=scores.__getitem__)
    return absent
