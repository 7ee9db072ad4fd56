"""The account of what was read, and of every line that was skipped."""

from dataclasses import dataclass
from typing import Any

from normfit import limits
from normfit.errors import counted, listing
from normfit.table.opening import unused_options
from normfit.table.reader import Skipped
from normfit.table.scan import Evidence
from normfit.table.table import Table

_NAMED_LINES = 5  # for each reason, in a report


@dataclass(frozen=True)
class Reading:
    source: str
    columns: int
    target_is_guessed: bool
    notes: list[str]
    skipped: list[dict[str, Any]]  # the first few
    skipped_count: int


def describe_reading(table: Table, evidence: Evidence) -> Reading:
    listed: list[dict[str, Any]] = []
    above_count = count = 0
    below: dict[str, list[int]] = {}
    for file, reader in enumerate(table.readers):
        skipped = list(reader.skipped)
        count += len(skipped)
        above_count += sum(line < reader.top_line for line, _ in skipped)
        if found := evidence.files.get(file):
            skipped += [Skipped(reader.first_line + line, reason) for line, reason in found.skipped]
            count += found.skipped_count
        for line, reason in skipped:
            if len(listed) < limits.LISTED_LINES:
                listed.append({"file": reader.label, "line": line, "reason": reason})
            if line >= reader.top_line:
                below.setdefault(reason if len(table.readers) == 1 else f"{reason}, in {reader.label}", []).append(line)

    notes = list(table.readers[0].notes)
    if table.has_decimal_commas:
        notes.append("decimal commas")
    if not table.has_header and not table.is_sparse:
        notes.append("no header")
    if above_count:
        notes.append(f"{counted(above_count, 'line')} above the table skipped")
    if below:
        described = (
            f"line{'s' if len(at) > 1 else ''} {listing(at, _NAMED_LINES)} ({why})" for why, at in below.items()
        )
        in_all = f" ({count:,} lines in all)" if count > len(listed) else ""
        notes.append(f"skipped {listing(described)}{in_all}")
    filled = set(table.filled_names)
    if table.has_header and (
        empty := [name for name in table.names if name not in filled and not table.is_unnamed(name)]
    ):
        notes.append(f"no values in {listing(empty)}")
    notes += [f"--{name} has no use in this format" for name in unused_options(table.readers, table.options)]
    return Reading(table.label, len(filled), False, notes, listed, count)
