"""Matching a new file's columns to a model's: by name, or by position where there is no header."""

from normfit.design.encoding import Encoding
from normfit.errors import InputError, listing
from normfit.table.layout import Expected
from normfit.table.names import Finder
from normfit.table.table import Table


def expected_by(encoding: Encoding) -> Expected:
    names = frozenset(name.casefold() for name in encoding.features)
    levels = frozenset(level for levels in encoding.levels.values() for level in levels)
    return Expected(names, levels, encoding.decimal_commas)


def match_columns(table: Table, encoding: Encoding, optional: list[str]) -> None:
    """Rename the table's columns to the model's. The `optional` ones, such as the target, may be absent."""
    if encoding.is_sparse and not table.is_sparse:
        raise InputError(f"The model was fitted on LIBSVM text, and {table.label} is not that.")
    finder = Finder(table)
    found = {name: finder.by_name(name) for name in optional + encoding.features}
    absent = [name for name in encoding.features if found[name] is None]
    if table.is_sparse:
        table.rename([encoding.target.column])
    elif not table.has_header or (absent and not encoding.has_header):
        table.rename(_by_position(table, encoding))
        absent = []
    else:
        wanted = {theirs: ours for ours, theirs in found.items() if theirs and (ours == theirs or theirs not in found)}
        table.rename([wanted.get(name, name) for name in table.names])
        absent = [name for name in encoding.features if name not in table]
    if absent:
        raise finder.unknown(absent[0], f"The model needs {listing(absent)}")
    for name, column in encoding.columns.items():
        unit = table.census(name).unit if name in table and column.role == "number" else ""
        # A workbook holds 5% as 0.05, so plain numbers in the fit say nothing about typed percentages.
        if unit and unit != column.unit and (column.unit or unit == "%"):
            fitted = f"in {column.unit}" if column.unit else "on plain numbers"
            raise InputError(f"{table.label}, column {name}: it is in {unit}, but the model was fitted {fitted}.")


def _by_position(table: Table, encoding: Encoding) -> list[str]:
    fitted, features = list(encoding.file_columns), set(encoding.features)
    without_target = [name for name in fitted if name != encoding.target.column]
    features_only = [name for name in fitted if name in features]
    filled = max((at for at, name in enumerate(table.names, 1) if table.census(name).kind != "empty"), default=0)
    for width in (len(table.names), filled):
        for names in (fitted, without_target, features_only):
            if len(names) == width and features <= set(names):
                return names + [f"column {place}" for place in range(width + 1, len(table.names) + 1)]
    raise InputError(
        f"{table.label} has {len(table.names)} columns, to be matched by position, but the model was fitted on "
        f"{len(fitted)} ({listing(fitted)}). Give it those, with or without the target, or a header that names them."
    )
