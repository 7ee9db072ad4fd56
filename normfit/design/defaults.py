"""The target and the features, where the options name none."""

from normfit import limits
from normfit.design.named import NamedColumns
from normfit.design.terms import ALL_SPARSE_FEATURES, OTHER_COLUMNS, Factor, Term
from normfit.errors import InputError, Notice, listing
from normfit.table.reader import Doubt
from normfit.table.table import Table

_TARGET_NAMES = ("target", "label", "class")


def default_target(table: Table, named: NamedColumns) -> str:
    if (declared := table.readers[0].target) is not None:
        return table.names[declared]
    taken = named.ignored | named.in_terms | named.with_other_roles
    free = [name for name in table.filled_names if name not in taken and not _is_numbering(table, name)]
    last = last_of(free, table)
    if rivals := [name for name in free[:-1] if name.casefold() in _TARGET_NAMES]:
        raise InputError(
            f"The target is ambiguous: the last column is '{last}', but another is called '{rivals[0]}'. "
            "Name it with --target."
        )
    return last


def last_of(free: list[str], table: Table) -> str:
    if not free:
        doubt_empty_columns(table)
        raise InputError(f"{table.label} has no column with values left to be the target.")
    return free[-1]


def doubt_empty_columns(table: Table) -> None:
    """Before an error that later values could remove."""
    if not table.is_counted and len(table.filled_names) < len(table.names):
        raise Doubt("count all rows")


def _is_numbering(table: Table, name: str) -> bool:
    type = table.type(name)
    return table.is_row_names(name) or (type.kind == "number" and type.is_identifier)


def with_other_columns(
    table: Table, named: NamedColumns, target: list[str], degree: int
) -> tuple[list[Term], list[Notice]]:
    """The terms, with . expanded."""
    if not named.takes_other_columns:
        return named.terms, []
    others, notices = _default_terms(table, named, target, degree)
    return [one for term in named.terms for one in (others if term == OTHER_COLUMNS else [term])], notices


def _default_terms(
    table: Table, named: NamedColumns, target: list[str], degree: int
) -> tuple[list[Term], list[Notice]]:
    if table.is_sparse:
        if named.in_terms or named.in_offset:
            raise InputError(
                "With LIBSVM text, . cannot stand beside other terms or --offset. Name each feature in --features."
            )
        if named.categorical - {*target} or degree > 1:
            raise InputError("With LIBSVM text, --degree and --categorical need the columns named in --features.")
        return [ALL_SPARSE_FEATURES], []
    taken = named.ignored | named.with_other_roles | named.in_terms | {*target}
    terms: list[Term] = []
    notices = []
    for name in (name for name in table.names if name not in taken):
        reason = None if name in named.categorical else _reason_to_leave_out(table, name)
        if reason is None:
            terms.append((Factor(name),))
        elif reason:
            notices.append(Notice("column_skipped", f"Column {name} {reason}", (name,)))
    if not terms and not named.in_terms:
        doubt_empty_columns(table)
        left_out = " ".join(notice.message for notice in notices)
        fix = left_out or "If its fields were not told apart, name the separator with --sep."
        raise InputError(f"{table.label} has no column to use as a feature beside the target {listing(target)}. {fix}")
    return terms, notices


def _reason_to_leave_out(table: Table, name: str) -> str | None:
    """Empty for a column that holds nothing at all."""
    type = table.type(name)
    advice = "so it was left out. To use it, name it in --features."
    if type.kind == "empty":
        return "has no values, so it was left out." if table.census.column(table.position[name]).missing_words else ""
    if table.is_row_names(name):
        return f"is the table's index, {advice}"
    if name == table.filled_names[0] and table.is_unnamed(name):
        return f"is first and has no name, as row names have none, {advice}"
    if type.kind == "date":
        return f"holds dates, {advice}"
    if not type.is_identifier:
        return None
    if type.kind == "number":
        return f"is an identifier by its name and its distinct whole numbers, {advice}"
    # As a category, such text would give most rows a weight of their own.
    levels = len(table.census.column(table.position[name]).levels)
    count = f"over {limits.UNNAMED_LEVELS:,}" if type.has_many_levels else f"{levels:,}"
    return f"is text with {count} different values, as names and free text are, so it was left out."
