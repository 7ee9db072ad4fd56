"""From the user's options and the head of a table to a draft encoding: which columns, and in what roles."""

from dataclasses import dataclass

from normfit import limits
from normfit.design.encoding import Column, Encoding
from normfit.design.terms import (
    ALL_SPARSE_FEATURES,
    INTERCEPT,
    Factor,
    Term,
    is_term,
    lowered,
    parse_factor,
    parse_term,
    unknown_term,
)
from normfit.errors import InputError, Notice, listing, quoted
from normfit.options import Names, as_list
from normfit.table.arrays import TARGET_WITHOUT_HEADER
from normfit.table.block import Use
from normfit.table.cells import plain_level, trimmed
from normfit.table.names import Finder, split_list
from normfit.table.table import Table

_TARGET_NAMES = ("target", "label", "class")


@dataclass(frozen=True)
class Choices:
    classify: bool
    target: str | int | None = None
    features: Names | None = None
    ignore: Names | None = None
    categorical: Names | None = None
    intercept: bool = False
    degree: int = 1
    baseline: Names | None = None
    weights: str | int | None = None
    cluster: str | int | None = None


class Plan:
    """`encoding` still lacks its levels and centres, which come from the rows."""

    def __init__(self, table: Table, choices: Choices) -> None:
        self.table, self._choices, self._finder = table, choices, Finder(table)
        self.notices: list[Notice] = []
        self.extra_uses: list[Use] = []
        if not table.has_header:
            self._name_target()
        self._read_names()
        target = self._named_target() or Factor(self._default_target())
        self.target_is_guessed = choices.target is None and not table.is_sparse
        self._check_one_role_each(target.column)
        self._columns = {target.column: self._target_column(target)}
        terms = self._with_powers([self._typed(term) for term in self._terms or self._default_terms(target.column)])
        terms = [INTERCEPT] * choices.intercept + list({frozenset(term): term for term in terms}.values())
        self.encoding = Encoding(
            tuple(table.names),
            table.has_header,
            self._columns,
            target,
            tuple(terms),
            tuple(frozenset() for _ in terms) if choices.classify else _contrasts(terms),
            decimal_commas=table.has_decimal_commas,
        )
        self.baselines = dict(map(self._baseline, split_list(choices.baseline, lambda text: text.count("=") == 1)))
        if self.weights:
            self._require_numbers(self.weights, "--weights")
            self.extra_uses.append(Use(self.weights, "number"))
        if self.cluster:
            self.extra_uses.append(Use(self.cluster, "numbered label" if self._is_numbered(self.cluster) else "label"))

    def _name_target(self) -> None:
        """Without a header, whichever column is the target is called y."""
        target = self._choices.target
        factor = None if target is None else parse_factor(str(target), self._finder)
        if factor is None:
            self._read_names()
        name = factor.column if factor else self._default_target()
        if name not in self.table.names:
            raise InputError("--target: the target of LIBSVM text is its label.")
        self._unnamed_target = factor
        self.table.rename([TARGET_WITHOUT_HEADER if other == name else other for other in self.table.names])
        self._finder = Finder(self.table)

    def _read_names(self) -> None:
        choices, finder = self._choices, self._finder
        self.ignored = set(finder.many(choices.ignore, "--ignore"))
        self._categorical = set(finder.many(choices.categorical, "--categorical"))
        self.weights = None if choices.weights is None else finder.one(choices.weights, "--weights")
        self.cluster = None if choices.cluster is None else finder.one(choices.cluster, "--cluster")
        texts = split_list(choices.features, lambda text: is_term(text, finder))
        if as_list(choices.features) and not texts:
            raise InputError("--features is empty. Name at least one column, or leave it out to use them all.")
        self._terms = [parse_term(text, finder) for text in texts]
        self.named = {factor.column for term in self._terms for factor in term} | self._categorical

    def _named_target(self) -> Factor | None:
        if self._choices.target is None:
            return None
        if not self.table.has_header and self._unnamed_target:
            target: Factor | None = self._unnamed_target._replace(column=TARGET_WITHOUT_HEADER)
        else:
            target = parse_factor(str(self._choices.target), self._finder)
        if target is None:
            raise unknown_term(str(self._choices.target), self._finder, "--target")
        if target.power > 1 or (target.kind == "log" and self._choices.classify):
            raise InputError("--target takes a column" + ("." if self._choices.classify else ", or log(col)."))
        return target

    def _default_target(self) -> str:
        taken = self.ignored | {self.weights, self.cluster} | {f.column for term in self._terms for f in term}
        filled = [name for name in self.table.names if self.table.census(name).kind != "empty"]
        if not (free := [name for name in filled if name not in taken]):
            raise InputError(f"{self.table.label} has no column with values left to be the target.")
        rivals = [name for name in free[:-1] if name.casefold() in _TARGET_NAMES]
        if rivals:
            raise InputError(
                f"The target is ambiguous: the last column is '{free[-1]}', but another is called '{rivals[0]}'. "
                "Name it with --target."
            )
        return free[-1]

    def _check_one_role_each(self, target: str) -> None:
        in_terms = {factor.column for term in self._terms for factor in term}
        if target in in_terms | {self.weights, self.cluster}:
            raise InputError(f"'{target}' is the target, so it cannot also be a feature, weight or cluster.")
        if both := in_terms & self.ignored:
            raise InputError(f"{listing(sorted(both))}: named in both --features and --ignore. Take it out of one.")
        if self.weights and self.weights == self.cluster:
            raise InputError(f"'{self.weights}' cannot be both --weights and --cluster.")

    def _is_numbered(self, name: str) -> bool:
        census = self.table.census(name)
        return census.kind == "number" and not census.unit

    def _is_category(self, name: str) -> bool:
        census = self.table.census(name)
        return census.kind == "text" or name in self._categorical or census.is_categorical

    def _require_numbers(self, name: str, purpose: str, fix: str = "") -> None:
        census = self.table.census(name)
        if self._is_category(name) or census.kind == "date":
            example = next((f", such as {quoted(cell)}" for cell in census.cells if cell not in census.numerals), "")
            holds = {"text": "text" + example, "date": "dates"}.get(census.kind, "categories")
            raise InputError(f"{purpose} needs numbers, but column '{name}' holds {holds}.{fix}")

    def _target_column(self, target: Factor) -> Column:
        name = target.column
        if not self._choices.classify:
            self._require_numbers(name, "The target", " Name another with --target, or classify with normfit svm.")
            return Column("number", self.table.census(name).unit)
        if name in self._categorical:
            return Column("numbered level" if self._is_numbered(name) else "level")
        return Column("numbered label" if self._is_numbered(name) else "label")

    def _default_terms(self, target: str) -> list[Term]:
        if self.table.is_sparse:
            if self._categorical - {target} or self._choices.degree > 1:
                raise InputError("With LIBSVM text, --degree and --categorical need the columns named in --features.")
            return [ALL_SPARSE_FEATURES]
        filled = [name for name in self.table.names if self.table.census(name).kind != "empty"]
        terms: list[Term] = []
        for name in self.table.names:
            if name in self.ignored or name in (target, self.weights, self.cluster):
                continue
            census = self.table.census(name)
            reason = None if name in self.named else self._reason_to_skip(name, filled[0] if filled else "")
            if census.kind == "empty" and name not in self.named:
                self.extra_uses.append(Use(name, "empty"))
                reason = "has no values" if census.gap_words else None
            elif reason is None:
                terms.append((Factor(name),))
            if reason:
                message = f"Column {name} {reason}, so it was left out. To use it, name it in --features."
                self.notices.append(Notice("column_skipped", message, (name,)))
        if not terms:
            left_out = " ".join(notice.message for notice in self.notices)
            fix = left_out or "If its fields were not told apart, name the separator with --sep."
            raise InputError(f"{self.table.label} has no column to use as a feature beside the target {target}. {fix}")
        return terms

    def _reason_to_skip(self, name: str, first_filled: str) -> str | None:
        census = self.table.census(name)
        if name == first_filled and self.table.is_unnamed(name):
            return "is first and has no name, as row names have none"
        if census.kind == "date":
            return "holds dates"
        if census.kind == "text" and (census.levels > limits.UNNAMED_LEVELS or census.is_identifier):
            return f"is text with {census.levels:,} different values"
        return None

    def _typed(self, term: Term) -> Term:
        """The term with its text columns as categories."""
        factors = []
        for factor in term:
            name, census = factor.column, self.table.census(factor.column)
            if factor.kind == "sparse":
                factors.append(factor)
            elif self._is_category(name):
                if factor != Factor(name):
                    self._require_numbers(name, factor.name)
                self._columns[name] = Column("numbered level" if self._is_numbered(name) else "level")
                factors.append(Factor(name, "level"))
            else:
                self._columns[name] = Column("date") if census.kind == "date" else Column("number", census.unit)
                factors.append(factor)
        return tuple(factors)

    def _with_powers(self, terms: list[Term]) -> list[Term]:
        """Whether a feature has more than two values is known only after a pass; the fit drops its powers then."""
        named = {lowered(term, factor, by) for term in terms for factor in term for by in range(factor.power + 1)}
        self.added_powers: dict[Term, str] = {}
        expanded = []
        for term in terms:
            expanded.append(term)
            if len(term) == 1 and term[0].is_numeric and term[0].power == 1:
                powers = [(term[0]._replace(power=power),) for power in range(2, self._choices.degree + 1)]
                self.added_powers |= {power: term[0].column for power in powers if power not in named}
                expanded += powers
        return expanded

    def _baseline(self, entry: str) -> tuple[str, str]:
        cuts = [at for at, mark in enumerate(entry) if mark == "="]
        cut = next((at for at in cuts if self._finder.find(entry[:at])), cuts[0] if cuts else len(entry))
        name, level = self._finder.one(entry[:cut], "--baseline"), trimmed(entry[cut + 1 :])
        if name not in self.encoding.categories:
            raise InputError(f"--baseline: '{name}' is not a categorical feature. --categorical makes it one.")
        return name, plain_level(level, ".") if self._is_numbered(name) else level


def _contrasts(terms: list[Term]) -> tuple[frozenset[str], ...]:
    """As in R, a category leaves out its baseline where the term without it is in the model too."""
    present = {frozenset(term) for term in terms}
    contrasts = []
    for term in terms:
        categories = [factor for factor in term if factor.kind == "level"]
        contrasts.append(frozenset(f.column for f in categories if frozenset(lowered(term, f)) in present))
        if len(term) == 1 and categories:
            present.add(frozenset(INTERCEPT))  # a full set of levels stands in for the intercept
    return tuple(contrasts)
