"""From the options and a table to a draft encoding: which columns, and in what roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from normfit import limits
from normfit.design.binding import Holds, bind
from normfit.design.encoding import Column, Encoding
from normfit.design.expressions import Node
from normfit.design.filtering import Filter
from normfit.design.imputation import Imputation
from normfit.design.operands import code_columns, holds, unseen_levels
from normfit.design.terms import ALL_SPARSE_FEATURES, INTERCEPT, OTHER_COLUMNS, Factor, Term, TermParser, lowered
from normfit.errors import InputError, Notice, UsageError, listing, quoted, require_usage
from normfit.options import FitOptions, RegressionOptions, SvmOptions, as_list
from normfit.table.block import Role, Use
from normfit.table.cells import numeral, trimmed
from normfit.table.formats.arrays import TARGET_WITHOUT_HEADER
from normfit.table.names import Finder, split_list
from normfit.table.reader import Doubt
from normfit.table.table import Table

_TARGET_NAMES = ("target", "label", "class")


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


@dataclass(frozen=True)
class _Named:
    """The columns that the options name."""

    parser: TermParser
    terms: list[Term]
    offset: Factor | None
    ignored: frozenset[str]
    categorical: frozenset[str]
    weights: str | None
    clusters: tuple[str, ...]
    absorbed: tuple[str, ...]
    by: tuple[str, ...]
    fold_group: str | None
    fold_time: str | None

    @classmethod
    def of(cls, options: FitOptions, finder: Finder) -> "_Named":
        parser = TermParser(finder)
        terms = parser.features(options.features)
        if as_list(options.features) and not terms:
            raise InputError("--features is empty. Name at least one column, or leave it out to use them all.")
        weights = None if options.weights is None else finder.one(options.weights, "--weights")
        clusters, absorbed, offset = [], [], None
        if isinstance(options, RegressionOptions):
            clusters, absorbed = finder.many(options.cluster, "--cluster"), finder.many(options.absorb, "--absorb")
            if options.offset is not None:
                offset = parser.powered(parser.single(str(options.offset), "--offset"), "--offset")
        require_usage(len(clusters) <= 2, "--cluster takes one column or two.")
        fold_group = None if options.cv_group is None else finder.one(options.cv_group, "--cv-group")
        fold_time = None if options.cv_time is None else finder.one(options.cv_time, "--cv-time")
        if options.cv and clusters and not (fold_group or fold_time):
            fold_group = clusters[0]
        return cls(
            parser=parser,
            terms=terms or [OTHER_COLUMNS],
            offset=offset,
            ignored=frozenset(finder.many(options.ignore, "--ignore")),
            categorical=frozenset(finder.many(options.categorical, "--categorical")),
            weights=weights,
            clusters=tuple(clusters),
            absorbed=tuple(absorbed),
            by=tuple(finder.many(options.by, "--by")),
            fold_group=fold_group,
            fold_time=fold_time,
        )

    @property
    def in_terms(self) -> set[str]:
        return {
            name for term in self.terms if term != OTHER_COLUMNS for one in term for name in self.parser.columns(one)
        }

    @property
    def takes_other_columns(self) -> bool:
        return OTHER_COLUMNS in self.terms

    @property
    def in_offset(self) -> list[str]:
        return self.parser.columns(self.offset) if self.offset else []

    @property
    def with_other_roles(self) -> set[str]:
        return {*as_list(self.weights), *self.groupings, *self.in_offset, *as_list(self.fold_time)}

    @property
    def groupings(self) -> tuple[str, ...]:
        return *self.clusters, *self.absorbed, *self.by, *as_list(self.fold_group)


def column_names(table: Table, options: FitOptions) -> Sequence[str]:
    """Without a header, whichever column is the target is called y."""
    if table.has_header:
        return table.names
    if table.is_sparse:
        return [TARGET_WITHOUT_HEADER]
    finder = Finder(table.file_names, table.label, table.is_sparse)
    factor = _target_in_file(table, options)
    if factor is None:
        named = _Named.of(options, finder)
        taken = named.ignored | named.in_terms | named.with_other_roles
        pairs = zip(table.file_names, table.names, strict=True)
        free = [own for own, name in pairs if own not in taken and table.type(name).kind != "empty"]
        factor = Factor(_last_of(free, table))
    if factor.column not in table.file_names:  # an expression, which keeps the names that it was typed with
        return table.file_names
    return [TARGET_WITHOUT_HEADER if name == factor.column else name for name in table.file_names]


def make_plan(table: Table, options: FitOptions) -> Plan:
    """The table has the names of `column_names`."""
    regression = options if isinstance(options, RegressionOptions) else None
    degree = regression.degree if regression else 1
    named = _Named.of(options, table.finder)
    target = _target(table, options, named)
    _check_one_role_each(target, named)
    is_svr = isinstance(options, SvmOptions) and options.epsilon is not None
    has_labels = regression.family == "binomial" if regression else not is_svr
    roles = _Roles(table, named.categorical, is_regression=regression is not None, has_labels=has_labels)

    terms, notices = _with_other_columns(table, named, named.parser.columns(target), degree)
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


def _watched(table: Table, named: _Named, uses: list[Use], *, guesses_columns: bool) -> list[str]:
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


def _target(table: Table, options: FitOptions, named: _Named) -> Factor:
    if options.target is None:
        return Factor(_default_target(table, named) if table.has_header else TARGET_WITHOUT_HEADER)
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


def _default_target(table: Table, named: _Named) -> str:
    if (declared := table.readers[0].target) is not None:
        return table.names[declared]
    taken = named.ignored | named.in_terms | named.with_other_roles
    free = [name for name in table.filled_names if name not in taken and not _is_numbering(table, name)]
    last = _last_of(free, table)
    if rivals := [name for name in free[:-1] if name.casefold() in _TARGET_NAMES]:
        raise InputError(
            f"The target is ambiguous: the last column is '{last}', but another is called '{rivals[0]}'. "
            "Name it with --target."
        )
    return last


def _last_of(free: list[str], table: Table) -> str:
    if not free:
        _doubt_empty_columns(table)
        raise InputError(f"{table.label} has no column with values left to be the target.")
    return free[-1]


def _doubt_empty_columns(table: Table) -> None:
    """Before an error that later values could remove."""
    if not table.is_counted and len(table.filled_names) < len(table.names):
        raise Doubt("count all rows")


def _is_numbering(table: Table, name: str) -> bool:
    type = table.type(name)
    return table.is_row_names(name) or (type.kind == "number" and type.is_identifier)


def _check_one_role_each(target: Factor, named: _Named) -> None:
    # One part of a target may have another role, as in (after-before) on before, or deaths/people weighted by people.
    columns = named.parser.columns(target)
    name = columns[0] if len(columns) == 1 else target.column
    factors = [*(factor for term in named.terms for factor in term), named.offset]
    if name in named.in_terms | named.with_other_roles | {factor.column for factor in factors if factor}:
        raise InputError(f"'{name}' is the target, so it cannot also be a feature, weight or group.")
    if both := named.in_terms & named.ignored:
        raise InputError(f"{listing(sorted(both))}: named in both --features and --ignore. Take it out of one.")
    if named.weights in named.groupings:
        raise InputError(f"'{named.weights}' cannot be both --weights and a group.")
    for column in {named.fold_group, named.fold_time} & {*named.by}:
        raise UsageError(f"--cv cannot cut folds by '{column}', which --by makes the same in all the rows of a fit.")


@dataclass(frozen=True)
class _Roles:
    table: Table
    categorical: frozenset[str]
    is_regression: bool
    has_labels: bool  # the target holds classes

    def is_category(self, name: str) -> bool:
        is_text = self.table.type(name).kind == "text"
        return is_text or name in self.categorical or self.table.is_declared_categorical(name)

    def require_numbers(self, name: str, purpose: str, fix: str = "") -> None:
        kind = self.table.type(name).kind
        if not self.is_category(name) and kind != "date":
            return
        _doubt_empty_columns(self.table)
        holds = "dates" if kind == "date" else "categories"
        if kind == "text":
            levels = self.table.census.column(self.table.position[name]).levels
            example = min((level for level in levels if not numeral(level)), default=None)
            holds = "text" if example is None else f"text, such as {quoted(example)}"
        raise InputError(f"{purpose} needs numbers, but column '{name}' holds {holds}.{fix}")

    def _column(self, name: str, role: Role) -> Column:
        type = self.table.type(name)
        missing, general = self.table.missing(name), self.table.missing_by_name[None]
        return Column(
            role=role,
            unit=type.unit if role == "number" else "",
            scaled=type.scaled and role == "number",
            missing=tuple(sorted(missing.added - general.added)),
            not_missing=tuple(sorted(missing.kept_by_name if role in ("number", "date") else missing.kept)),
        )

    def target(self, name: str) -> Column:
        type = self.table.type(name)
        if not self.has_labels:
            fix = " Name another with --target, or classify with --family binomial or normfit svm."
            if not self.is_regression:
                fix = " Name another with --target, or leave out --epsilon to classify."
            self.require_numbers(name, "The target", fix)
            return self._column(name, "number")
        if name in self.categorical:
            return self._column(name, "category with blank")
        is_numbered = type.kind == "number" and not type.unit and not self.table.is_held_as_text(name)
        return self._column(name, "numbered label" if is_numbered else "category")

    def check_target(self, target: Factor, derived: Mapping[str, Node]) -> None:
        is_quantity = target.kind == "log" or (target.column in derived and not derived[target.column].is_condition)
        if self.has_labels and is_quantity:
            fix = "" if self.is_regression else " For a quantity, add --epsilon E."
            raise InputError(f"--target takes a column of classes, or a condition such as 'price > 100'.{fix}")

    def holds(self, option: str, expression: str, name: str) -> Holds:
        held = holds(self.table, option, name)
        if held != "text" and self.is_category(name):
            self.require_numbers(name, expression)
        return held

    def time(self, name: str) -> Use:
        kind = self.table.type(name).kind
        if kind == "text":
            self.require_numbers(name, "--cv-time", " It takes dates too, such as 2024-03-31.")
        column = self._column(name, "date" if kind == "date" else "number")
        return Use(name, column.role, column.scaled)

    def grouping(self, name: str) -> Column:
        return self._column(name, "category")

    def feature(self, name: str) -> Column:
        if self.is_category(name):
            return self._column(name, "category" if self.is_regression else "category with blank")
        return self._column(name, "date" if self.table.type(name).kind == "date" else "number")

    def typed(self, term: Term) -> Term:
        """The term with its text columns as categories."""
        factors = []
        for factor in term:
            if factor.kind != "sparse" and self.is_category(factor.column):
                if factor != Factor(factor.column):
                    self.require_numbers(factor.column, factor.name)
                factor = Factor(factor.column, "level")
            factors.append(factor)
        return tuple(factors)


def key_column(table: Table, name: str) -> Column:
    """How a column of --by is read."""
    return _Roles(table, frozenset(), is_regression=True, has_labels=False).grouping(name)


def _with_other_columns(table: Table, named: _Named, target: list[str], degree: int) -> tuple[list[Term], list[Notice]]:
    """The terms, with . expanded."""
    if not named.takes_other_columns:
        return named.terms, []
    others, notices = _default_terms(table, named, target, degree)
    return [one for term in named.terms for one in (others if term == OTHER_COLUMNS else [term])], notices


def _default_terms(table: Table, named: _Named, target: list[str], degree: int) -> tuple[list[Term], list[Notice]]:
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
        _doubt_empty_columns(table)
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
