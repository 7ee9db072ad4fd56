"""The columns that the options name, before anything is known of what they hold."""

from dataclasses import dataclass

from normfit.design.terms import OTHER_COLUMNS, Factor, Term, TermParser
from normfit.errors import InputError, UsageError, listing, require_usage
from normfit.options import FitOptions, RegressionOptions, as_list
from normfit.table.names import Finder


@dataclass(frozen=True)
class NamedColumns:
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
    def of(cls, options: FitOptions, finder: Finder) -> "NamedColumns":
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


def check_one_role_each(target: Factor, named: NamedColumns) -> None:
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
