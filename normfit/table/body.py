"""Which records below the header are not data: comments, notes, repeated headers, footnotes and totals."""

import re
from collections.abc import Iterable
from dataclasses import replace

from normfit.table.cells import is_date, is_gap, numeral
from normfit.table.layout import Layout
from normfit.table.records import Record, split_line, starts_with_hash
from normfit.table.text import Chunk

_TOTAL = re.compile(
    r"(?:(?:grand |sub)?totals?|sum|mean|average|avg|gesamt|summe|mittelwert|moyenne|totale|totaal"
    r"|合计|总计|合計|итого)(?: \(.*\))?[.:]?",
    re.IGNORECASE,
)
# These could be names too, so they count only beside a total, or among numbers.
_STATISTIC = re.compile(r"(?:s[de]|sem|st\.? ?d(?:ev)?|std\.? dev|var|median|min|max|count|n|all)[.:]?", re.IGNORECASE)
_FRAME = re.compile(r"\s*(?:[-=+|]{5,}|\(\d+ rows?[a-z ]*\))\s*")  # as database clients end a table
_CAPTION = re.compile(r"[^\W\d][^\d:]{2,30}[:：](?:\s.*|\D.*|)|(?:\*|©|```).*")
_WORDS = re.compile(r"[^\W\d_]{2,}")
_FOOTER_LINES = 50


def _has_values(record: Record, layout: Layout) -> bool:
    cells = (cell for column, cell in enumerate(record.cells) if column in layout.value_columns)
    return any(numeral(cell) or is_date(cell) for cell in cells)


def _is_comment(record: Record, layout: Layout) -> bool:
    """A first cell such as #12 or #ff0000 in a column of text is data."""
    if not record.is_comment:
        return False
    first = record.cells[0].strip()
    return 0 in layout.value_columns or first.startswith("# ") or len(record.cells) < len(layout.names)


def _is_note(record: Record, layout: Layout) -> bool:
    """Words alone on a line, where a row would start with a value."""
    first = record.cells[0].strip()
    if not first or first[0].isdigit() or first[0] in "+-." or 0 not in layout.value_columns or len(layout.names) < 2:
        return False
    return record.reach == 1 and bool(_WORDS.search(first)) and not (is_gap(first) or numeral(first) or is_date(first))


def data_records(records: Iterable[Record], layout: Layout) -> tuple[list[Record], int]:
    """The rows of data, and how many other lines held something."""
    rows, others = [], 0
    for record in records:
        if not "".join(record.cells).strip():
            continue
        if _is_comment(record, layout) or record.cells == layout.header or _is_note(record, layout):
            others += 1
        else:
            rows.append(record)
    return rows, others


def _is_footnote(record: Record, layout: Layout, set_apart: bool) -> bool:
    first, width = record.filled[0].strip(), len(layout.names)
    if is_gap(first) and first != "```" and len(record.cells) >= width:
        return False
    if numeral(first) or is_date(first) or first[0].isdigit():
        return False
    if _CAPTION.fullmatch(first) and (0 in layout.value_columns or len(record.filled) < min(width, 3)):
        return not _has_values(record, layout) or 0 in layout.value_columns or len(record.cells) < width
    if width == 1 or _has_values(record, layout) or not layout.value_columns:
        return False
    return len(record.filled) < width and (set_apart or (" " in first and len(record.cells) < width))


def without_footer(chunk: Chunk, layout: Layout, levels: frozenset[str]) -> tuple[Chunk, list[str]]:
    """The file's last chunk without the notes and totals at its foot, and each one's label; a note's is empty."""
    data, end, labels = chunk.data, len(chunk.data), list[str]()
    sure_end, sure_count = end, 0
    for _ in range(_FOOTER_LINES + data.count(b"\n", len(data.rstrip(b"\r\n \t,;")))):
        start = data.rfind(b"\n", 0, max(end - 1, 0)) + 1
        line = data[start:end].decode(errors="replace").strip("\r\n")
        if start == end or "\r" in line or line.count('"') % 2:
            break
        record = Record(0, 0, split_line(line, layout.separator), starts_with_hash(line, layout.separator))
        if record.filled:
            label = record.filled[0].strip()
            # A label that also stands further up is a level, as in male, female, total.
            is_summary = bool(_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)) and label not in levels
            is_summary = is_summary and _has_values(record, layout) and not _stands_in(label, data[:start])
            above = data[data.rfind(b"\n", 0, max(start - 1, 0)) + 1 : start]
            set_apart = start > 0 and not above.strip(b'\r\n \t,;"')
            is_note = _FRAME.fullmatch(line) or _is_comment(record, layout) or _is_footnote(record, layout, set_apart)
            if not (is_summary or is_note):
                break
            labels.append(label if is_summary else "")
        end = start
        if not any(labels) or any(map(_TOTAL.fullmatch, labels)) or 0 in layout.value_columns:
            sure_end, sure_count = end, len(labels)
    line_count = chunk.line_count - data.count(b"\n", sure_end)
    return replace(chunk, data=data[:sure_end], line_count=line_count), labels[:sure_count][::-1]


def _stands_in(label: str, text: bytes) -> bool:
    return bool(re.search(rb"(?<!\w)%b(?!\w)" % re.escape(label.encode()), text))
