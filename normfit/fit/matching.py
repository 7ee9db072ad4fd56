"""Matching a new file to a model: its columns by name, or by position where there is no header."""

from collections.abc import Iterator, Sequence

from normfit.design.encoding import Encoding
from normfit.errors import InputError, listing
from normfit.table.cells import split_scale
from normfit.table.missing import Rule
from normfit.table.names import Finder
from normfit.table.reader import Expected
from normfit.table.table import Table


def expected_by(encoding: Encoding) -> Expected:
    return Expected(
        names=frozenset(name.casefold() for name in encoding.required),
        levels=frozenset(level for levels in encoding.levels.values() for level in levels),
        decimal_commas=encoding.decimal_commas,
        keeps_empty_rows=True,
    )


def missing_rules(encoding: Encoding) -> Iterator[Rule]:
    """What meant no value in the fit does so in new rows."""
    yield from (Rule(None, word, is_missing=True) for word in encoding.missing)
    for name, column in encoding.columns.items():
        if column.role == "category":  # even if the few levels of the new file all have two capitals
            yield Rule(name, "NA", is_missing=True)
        yield from (Rule(name, word, is_missing=True) for word in column.missing)
        yield from (Rule(name, word, is_missing=False) for word in column.not_missing)


def matched_names(encoding: Encoding, optional: list[str], table: Table) -> Sequence[str]:
    """The model's names for the table's columns. The `optional` ones, such as the target, may be absent."""
    if encoding.is_sparse and not table.is_sparse:
        raise InputError(f"The model was fitted on LIBSVM text, and {table.label} is not that.")
    finder = Finder(table.file_names, table.label, table.is_sparse)
    found = {name: finder.by_name(name) for name in optional + encoding.required}
    absent = [name for name in encoding.required if found[name] is None]
    if table.is_sparse:
        names = encoding.target_columns
    elif not table.has_header or (absent and not encoding.has_header):
        return _by_position(table, encoding)
    else:
        wanted = {theirs: ours for ours, theirs in found.items() if theirs and (ours == theirs or theirs not in found)}
        names = [wanted.get(name, name) for name in table.file_names]
        absent = sorted(set(encoding.required) - set(names), key=encoding.required.index)
    if absent:
        raise finder.unknown(absent[0], f"The model needs {listing(absent)}")
    return names


def has_target(encoding: Encoding, table: Table) -> bool:
    """A column that should hold numbers may hold only placeholders, such as tbd."""

    def is_usable(name: str) -> bool:
        role = encoding.columns[name].role
        return name in table.finder and (role not in ("number", "date") or table.type(name).kind in (role, "empty"))

    return all(map(is_usable, encoding.target_columns))


def check_units(encoding: Encoding, table: Table) -> None:
    for name, column in encoding.columns.items():
        if column.role != "number" or not (unit := table.type(name).unit):
            continue
        base, power = split_scale(unit)
        if unit == column.unit or (column.scaled and base == column.unit):
            continue
        # A workbook holds 5% as 0.05, so plain numbers in the fit say nothing about typed percentages.
        if column.unit or unit == "%" or power:
            fitted = f"in {column.unit}" if column.unit else "on plain numbers"
            raise InputError(f"{table.label}, column {name}: it is in {unit}, but the model was fitted {fitted}.")
    for name, column in encoding.columns.items():
        if table.type(name).scaled and split_scale(column.unit)[1]:
            raise InputError(
                f"{table.label}, column {name}: it mixes K, M or B, but the model was fitted in {column.unit}."
            )


def _by_position(table: Table, encoding: Encoding) -> list[str]:
    fitted, features = list(encoding.file_columns), set(encoding.required)
    without_target = [name for name in fitted if name in features or name not in encoding.target_columns]
    features_only = [name for name in fitted if name in features]
    filled = max((table.position[name] + 1 for name in table.filled_names), default=0)
    for width in (len(table.names), filled):
        for names in (fitted, without_target, features_only):
            if len(names) == width and features <= set(names):
                return names + [f"column {position}" for position in range(width + 1, len(table.names) + 1)]
    raise InputError(
        f"{table.label} has {len(table.names)} columns, to be matched by position, but the model was fitted on "
        f"{len(fitted)} ({listing(fitted)}). Give it those, with or without the target, or a header that names them."
    )
