"""--anova and --hypothesis, for any fit that has a covariance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from normfit.design.centring import basis_of
from normfit.design.encoding import Encoding
from normfit.design.hypotheses import parse_hypothesis
from normfit.design.terms import ALL_SPARSE_FEATURES, INTERCEPT
from normfit.errors import Notice, listing, quoted, require_usage
from normfit.fit.dataset import Rows
from normfit.fit.regression_fit import Fit
from normfit.numerics.arrays import Floats, finite_or_none
from normfit.numerics.double_double import double_double, rounded
from normfit.options import RegressionOptions
from normfit.regression.distributions import f_tail
from normfit.regression.inference import row_norms
from normfit.regression.solve import Solution
from normfit.regression.wald import CONSTANT, RELATION_ROUNDING, Equation, Estimates, Wald, equations_of

_CLASSICAL_RESOLUTION = 1e-13  # such a covariance has full rank, so only its rounding is a limit
_SANDWICH_RESOLUTION = 1e-6  # the root of a singular meat has errors near the root of its rounding

Record = dict[str, Any]


def _estimates(fit: Fit, options: RegressionOptions) -> Estimates:
    resolution = _CLASSICAL_RESOLUTION if options.errors == "classical" else _SANDWICH_RESOLUTION
    if solution := fit.solution:
        return Estimates(
            coefficients=double_double(solution.coefficients),
            root=fit.inference.covariance_root,
            links=solution.basis.links,
            relations=_solution_relations(solution),
            has_all_relations=True,
            resolution=resolution,
        )
    relations = _model_relations(fit)
    root = fit.inference.uncentred_root
    return Estimates(
        coefficients=double_double(np.nan_to_num(fit.coefficients)),
        root=None if root is None else np.nan_to_num(root),
        links=(),
        relations=relations,
        has_all_relations=relations.shape[1] >= np.isnan(fit.coefficients).sum(),
        resolution=resolution,
    )


def _solution_relations(solution: Solution) -> Floats:
    dependent = np.flatnonzero(~solution.kept)
    relations = rounded(solution.factors.combinations)[:-1, dependent]
    # A relation is a regression of one column on others, so noise in that column moves it by at most this much.
    relations[np.abs(relations) < np.outer(row_norms(solution.root), solution.factors.noise[dependent])] = 0
    return relations


def _column_squares(encoding: Encoding, rows: Rows) -> Floats:
    return encoding.design(rows.block).column_squares()


def _uncentred(encoding: Encoding, relations: Floats) -> Floats:
    if encoding.absorbed and not encoding.has_intercept:  # the effects hold it, and the centres rely on it
        whole = replace(encoding, terms=(INTERCEPT, *encoding.terms), contrasts=(frozenset(), *encoding.contrasts))
        return _uncentred(whole, np.pad(relations, ((1, 0), (0, 0))))[1:]
    basis = basis_of(encoding, set())
    unsigned = replace(basis, links=[link._replace(share=abs(link.share)) for link in basis.links])
    uncentred, sizes = basis.uncentre_rows(relations), unsigned.uncentre_rows(np.abs(relations))
    return np.where(np.abs(uncentred) > RELATION_ROUNDING * sizes, uncentred, 0.0)


def _model_relations(fit: Fit) -> Floats:
    """In the file's terms. A column without a weight that stands in no relation is free by itself."""
    encoding, null_space = fit.model.encoding, fit.model.null_space
    is_dependent = np.isnan(fit.coefficients)
    relations = np.zeros((len(is_dependent), 0))
    if null_space:
        squares = fit.dataset.sum(partial(_column_squares, encoding), "Testing")
        sizes = np.abs(null_space.directions) * np.sqrt(squares / fit.dataset.survey.used)[:, None]
        is_real = (sizes > null_space.tolerances) | is_dependent[:, None]
        relations = _uncentred(encoding, np.where(is_real, null_space.directions, 0))
    lone = np.flatnonzero(is_dependent & ~relations.any(axis=1))
    return np.hstack([relations, np.equal.outer(np.arange(len(is_dependent)), lone)])


def terms_with_columns(encoding: Encoding) -> Iterator[tuple[str, list[int], list[int]]]:
    """Each term's name, its columns, and those of the interactions that contain it."""
    columns: dict[int, list[int]] = {}
    for column, (place, _) in enumerate(encoding.keys):
        columns.setdefault(place, []).append(column)
    interactions = {place: set(encoding.terms[place]) for place in columns if len(encoding.terms[place]) > 1}
    for place, own in columns.items():
        term = encoding.terms[place]
        if term == ALL_SPARSE_FEATURES:
            yield from ((encoding.names[column], [column], []) for column in own)
        elif term:
            containing = [other for other, factors in interactions.items() if set(term) < factors]
            higher = [column for other in containing for column in columns[other]]
            yield ":".join(factor.name for factor in term), own, higher


def _all_zero(columns: list[int]) -> list[Equation]:
    return [{column: Fraction(1)} for column in columns]


@dataclass(frozen=True)
class Tester:
    fit: Fit
    options: RegressionOptions
    estimates: Estimates

    @classmethod
    def of(cls, fit: Fit, options: RegressionOptions) -> "Tester":
        return cls(fit, options, _estimates(fit, options))

    def anova(self) -> tuple[list[Record], list[Notice]]:
        """Type II: each term after all others, but for the interactions that contain it."""
        residual_sd = self.fit.inference.residual_sd if self.options.errors == "classical" else math.nan
        table = []
        for name, own, higher in terms_with_columns(self.fit.model.encoding):
            wald = self.estimates.test(_all_zero(own), given=_all_zero(higher))
            sum_squares = finite_or_none(wald.statistic * residual_sd**2)
            table.append({"term": name, "df": wald.df, "sum_squares": sum_squares, **self._verdict(wald)})
        notices = []
        if dependent := [row["term"] for row in table if not row["df"]]:
            message = f"No test of {listing(dependent)}: the fit is singular, and cannot tell it from the other terms."
            notices.append(Notice("not_testable", message, tuple(dependent)))
        if undefined := [row["term"] for row in table if row["df"] and row["f"] is None]:
            message = f"No test of {listing(undefined)}: {self._why_undefined()}."
            notices.append(Notice("not_testable", message, tuple(undefined)))
        return table, notices

    def hypotheses(self) -> tuple[list[Record], list[Notice]]:
        table, notices = [], []
        for text in self.options.hypotheses:
            equations = equations_of(*parse_hypothesis(text, self.fit.model.encoding.names))
            label = f"--hypothesis {quoted(text)}"
            require_usage(equations, f"{label} holds for any weights, so there is nothing to test.")
            is_possible = all(equation.keys() != {CONSTANT} for equation in equations)
            require_usage(is_possible, f"{label} holds for no weights, since it contradicts itself.")
            wald = self.estimates.test(equations)
            if wald.df < len(equations):
                wald = Wald(len(equations))
                why = "the fit is singular, and does not determine those weights. Leave out a dependent column"
                notices.append(Notice("not_testable", f"No test of {quoted(text)}: {why}."))
            elif math.isnan(wald.statistic):
                notices.append(Notice("not_testable", f"No test of {quoted(text)}: {self._why_undefined()}."))
            estimate = {"estimate": finite_or_none(wald.estimate), "std_error": finite_or_none(wald.std_error)}
            table.append({"text": text, **estimate, "df": wald.df, **self._verdict(wald)})
        return table, notices

    def _verdict(self, wald: Wald) -> Record:
        test_df = self.fit.inference.test_df
        f = wald.statistic / (wald.df or math.nan)
        verdict = {"f": finite_or_none(f), "p_value": finite_or_none(f_tail(f, wald.df, test_df))}
        return verdict | {"chi_square": finite_or_none(wald.statistic)} if math.isinf(test_df) else verdict

    def _why_undefined(self) -> str:
        if self.fit.rss == 0:
            return "the fit is perfect, so there is no error to compare with"
        if self.estimates.root is None:
            return "some weights have no standard error"
        if self.options.errors == "cluster":
            return "the covariance of those weights is singular, as it is with too few clusters"
        return "the covariance of those weights is singular"
