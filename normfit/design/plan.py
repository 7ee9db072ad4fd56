"""From the options and a table to a draft encoding: which columns, and in what roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from normfit.design.binding import bind
from normfit.design.defaults import default_target, last_of, with_other_columns
from normfit.design.encoding import Encoding
from normfit.design.filtering import Filter
from normfit.design.imputation import Imputation
from normfit.design.named import NamedColumns, check_one_role_each
from normfit.design.operands import code_columns, unseen_levels
from normfit.design.roles import Roles
from normfit.design.terms import INTERCEPT, Factor, Term, TermParser, lowered
from normfit.errors import InputError, Notice
from normfit.options import FitOptions, RegressionOptions, SvmOptions
from normfit.table.block import Use
from normfit.table.cells import trimmed
from normfit.table.formats.arrays import TARGET_WITHOUT_HEADER
from normfit.table.names import Finder, split_list
from normfit.table.table import Table


@dataclass(frozen=True)
class Plan:
    encoding: Encoding  # still without its levels and centres, which come from the rows
    uses: Sequence[Use]
    watched: Sequence[str]  # the columns that other rows could give another use
    named: frozenset[str]  # in --features or --categorical
    ignored: frozenset[str]  # not among the default features: in --ignore, or with another role
    weights: str | None
    clusters: tuple[str, ...]
    fold_group: str | None  # --cv keeps each of its levels in one fold
    fold_time: str | None  # --cv cuts the rows in its order
    by: tuple[str, ...]
    where: Filter | None
    presumed_codes: frozenset[str]  # compared as short codes, on the evidence of the first rows
    baselines: Mapping[str, str]
    added_powers: Mapping[Term, str]  # by --degree, each with its column
    target_is_guessed: bool
    notices: Sequence[Notice]
    imputed: frozenset[str] = frozenset()  # the columns in which a missing value does not drop its row


def column_names(table: Table, options: FitOptions) -> Sequence[str]:
    """Without a header, whichever column is the target is called y."""
    if table.has_header:
        return table.names
    if table.is_sparse:
        return [TARGET_WITHOUT_HEADER]
    finder = Finder(table.file_names, table.label, table.is_sparse)
    factor = _target_in_file(table, options)
    if factor is None:
        named = NamedColumns.of(options, finder)
        taken = named.ignored | named.in_terms | named.with_other_roles
        pairs = zip(table.file_names, table.names, strict=True)
        free = [own for own, name in pairs if own not in taken and table.type(name).kind != "empty"]
        factor = Factor(last_of(free, table))
    if factor.column not in table.file_names:  # an expression, which keeps the names that it was typed with
        return table.file_names
    return [TARGET_WITHOUT_HEADER if name == factor.column else name for name in table.file_names]


def make_plan(table: Table, options: FitOptions) -> Plan:
    """The table has the names of `column_names`."""
    regression = options if isinstance(options, RegressionOptions) else None
    degree = regression.degree if regression else 1
    named = NamedColumns.of(options, table.finder)
    target = _target(table, options, named)
    check_one_role_each(target, named)
    is_svr = isinstance(options, SvmOptions) and options.epsilon is not None
    has_labels = regression.family == "binomial" if regression else not is_svr
    roles = Roles(table, named.categorical, is_regression=regression is not None, has_labels=has_labels)

    terms, notices = with_other_columns(table, named, named.parser.columns(target), degree)
    terms, added_powers = _with_powers([roles.typed(term) for term in terms], degree)
    terms = list({frozenset(term): term for term in terms}.values())
    if regression and regression.intercept:
        terms.insert(0, INTERCEPT)
    features = dict.fromkeys(factor.column for term in terms for factor in term if factor.kind != "sparse")
    if named.offset:
        roles.require_numbers(named.offset.column, "--offset")
        features[named.offset.column] = None
    roles.check_target(target, named.parser.derived)
    columns = {
        target.column: roles.target(target.column),
        **{name: roles.grouping(name) for name in named.absorbed},
        **{name: roles.feature(name) for name in features},
    }
    derived = {}
    for name, node in named.parser.derived.items():
        option = named.parser.options[name]
        derived[name] = bind(node, partial(roles.holds, option, name), option)
        notices += unseen_levels(table, derived[name], option)
        columns |= {column: roles.feature(column) for column in node.names if column not in columns}
    for name in set().union(*(code_columns(table, node) for node in derived.values())):
        columns[name] = columns[name]._replace(matching="exact")
    encoding = Encoding(
        file_columns=table.names,
        has_header=table.has_header,
        columns=columns,
        derived=derived,
        absorbed=named.absorbed,
        offset=named.offset,
        subtracts_offset=named.offset is not None and regression is not None and regression.family == "gaussian",
        target=target,
        terms=tuple(terms),
        contrasts=_contrasts(terms) if regression else tuple(frozenset() for _ in terms),
        missing=tuple(rule.word for rule in table.rules if rule.column is None and rule.is_missing),
        decimal_commas=table.has_decimal_commas,
        imputation=Imputation() if options.impute else None,
    )

    uses = encoding.uses()
    if named.weights:
        roles.require_numbers(named.weights, "--weights")
        uses.append(Use(named.weights, "number"))
    if named.fold_time:
        uses.append(roles.time(named.fold_time))
    # Where such a column is a category of the model too, one reading serves both.
    uses += [Use(name, "category") for name in named.groupings if name not in encoding.categories]
    where = None if options.where is None else Filter.of(str(options.where), table, uses)
    codes = encoding.codes
    if where:
        uses += where.own_uses
        notices += where.notices
        codes |= where.codes
    entries = split_list(regression.baselines if regression else None, lambda text: text.count("=") == 1)
    never_imputed = {*encoding.target_columns, *named.with_other_roles.difference(named.in_offset), named.weights}
    return Plan(
        imputed=frozenset(encoding.features if options.impute else ()) - never_imputed,
        encoding=encoding,
        uses=list(dict.fromkeys(uses)),
        watched=_watched(table, named, uses, guesses_columns=options.target is None or named.takes_other_columns),
        named=named.categorical | named.in_terms,
        ignored=named.ignored | named.with_other_roles,
        weights=named.weights,
        clusters=named.clusters,
        fold_group=named.fold_group,
        fold_time=named.fold_time,
        by=named.by,
        where=where,
        presumed_codes=frozenset() if table.is_counted else codes,
        baselines=dict(_baseline(entry, table.finder, encoding) for entry in entries),
        added_powers=added_powers,
        target_is_guessed=options.target is None and not table.is_sparse and table.readers[0].target is None,
        notices=notices,
    )


def _watched(table: Table, named: NamedColumns, uses: list[Use], *, guesses_columns: bool) -> list[str]:
    """A column of numbers needs no watching, since any other cell in it raises a doubt by itself."""
    roles = {use.column: use.role for use in uses}

    def could_change(name: str) -> bool:
        type = table.type(name)
        if type.kind == "empty" or (type.kind == "number" and table.position[name] in table.named_as_ids):
            return guesses_columns and name not in named.ignored and roles.get(name) in (None, "number")
        if name in named.categorical or name in named.with_other_roles:
            return type.na_is_level or (name == named.fold_time and type.kind == "date")
        if type.kind == "text":
            return not type.has_many_levels and (
                name in roles or (named.takes_other_columns and name not in named.ignored)
            )
        return roles.get(name) == "date"

    return [] if table.is_counted else [name for name in table.names if could_change(name)]


def _target(table: Table, options: FitOptions, named: NamedColumns) -> Factor:
    if options.target is None:
        return Factor(default_target(table, named) if table.has_header else TARGET_WITHOUT_HEADER)
    target = None if table.has_header else _target_in_file(table, options)
    if target is None or target.column not in table.file_names:
        target = named.parser.single(str(options.target), "--target")
    else:
        target = target._replace(column=TARGET_WITHOUT_HEADER)
    target = named.parser.powered(target, "--target")
    if table.is_sparse and named.parser.columns(target) != list(table.names):
        raise InputError("--target: the target of LIBSVM text is its label.")
    return target


def _target_in_file(table: Table, options: FitOptions) -> Factor | None:
    """By the names that a file without a header starts with. None if it needs the name y."""
    if options.target is None:
        return None
    try:
        return TermParser(Finder(table.file_names, table.label, table.is_sparse)).single(
            str(options.target), "--target"
        )
    except InputError:
        return None


def _with_powers(terms: list[Term], degree: int) -> tuple[list[Term], dict[Term, str]]:
    """Whether a feature has more than two values is known only after a pass; the fit drops its powers then."""
    if degree == 1:
        return terms, {}
    named = {lowered(term, factor, by) for term in terms for factor in term for by in range(factor.power + 1)}
    added: dict[Term, str] = {}
    expanded = []
    for term in terms:
        expanded.append(term)
        if len(term) == 1 and term[0].is_numeric and term[0].power == 1:
            powers = [(term[0]._replace(power=power),) for power in range(2, degree + 1)]
            added |= {power: term[0].column for power in powers if power not in named}
            expanded += powers
    return expanded, added


def _baseline(entry: str, finder: Finder, encoding: Encoding) -> tuple[str, str]:
    cuts = [at for at, mark in enumerate(entry) if mark == "="]
    cut = next((at for at in cuts if finder.find(entry[:at])), cuts[0] if cuts else len(entry))
    name = finder.one(entry[:cut], "--baseline")
    if name not in encoding.categories:
        raise InputError(f"--baseline: '{name}' is not a categorical feature. --categorical makes it one.")
    return name, trimmed(entry[cut + 1 :])


def _contrasts(terms: list[Term]) -> tuple[frozenset[str], ...]:
    """As in R, a category leaves out its baseline where the term without it is in the model too."""
    present = {frozenset(term) for term in terms}
    contrasts = []
    for term in terms:
        categories = [factor for factor in term if factor.kind == "level"]
        contrasts.append(frozenset(one.column for one in categories if frozenset(lowered(term, one)) in present))
        if len(term) == 1 and categories:
            present.add(frozenset(INTERCEPT))  # a full set of levels stands in for the intercept
    return tuple(contrasts)
