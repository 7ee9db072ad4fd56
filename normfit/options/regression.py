"""The options of regress, and which of them go together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Annotated, Literal

from normfit import limits
from normfit.errors import require_usage
from normfit.options.declare import (
    Flag,
    Names,
    Numbers,
    as_list,
    as_number,
    as_numbers,
    as_whole,
    require_choice,
    store,
)
from normfit.options.fitting import ANALYSIS, COLUMNS, ERRORS, MODEL, VALIDATION, Column, FitOptions

_DEFAULT_CONFIDENCE = 0.95


@dataclass(frozen=True, kw_only=True)
class RegressionOptions(FitOptions):
    baseline: Annotated[
        Names | Mapping[str, object] | None,
        Flag("--baseline", "COL=LEVEL", COLUMNS, "The level that the others are compared with.", is_list=True),
    ] = None
    weights: Annotated[Column, Flag("--weights", "COL", COLUMNS, "Precision weights; rows of 0 are not used.")] = None
    intercept: Annotated[bool, Flag("--no-intercept", "", MODEL, "Fit through the origin.")] = True
    degree: Annotated[
        int, Flag("--degree", "N", MODEL, "Add powers of each numeric feature, up to N.", is_number=True)
    ] = 1
    absorb: Annotated[
        Names | None, Flag("--absorb", "COLS", MODEL, "Fixed effects: fitted, but not listed.", is_list=True)
    ] = None
    family: Annotated[
        Literal["gaussian", "binomial", "poisson"],
        Flag("--family", "NAME", MODEL, "gaussian (default), binomial (logistic) or poisson."),
    ] = "gaussian"
    positive: Annotated[str | int | None, Flag("--positive", "LABEL", MODEL, "The binomial outcome to model.")] = None
    offset: Annotated[str | None, Flag("--offset", "TERM", MODEL, "A term whose weight is 1, such as log(years).")] = (
        None
    )
    ridge: Annotated[
        Numbers, Flag("--ridge", "L", MODEL, "Add L times the squared weights; a list, or auto.", is_list=True)
    ] = 0.0
    lasso: Annotated[
        Numbers | None,
        Flag("--lasso", "L", MODEL, "Add L times the absolute weights; a list, or auto.", is_list=True),
    ] = None
    method: Annotated[
        Literal["normal", "gradient"],
        Flag("--method", "NAME", MODEL, "normal (default), or gradient for very many columns."),
    ] = "normal"
    robust: Annotated[bool, Flag("--robust", "", ERRORS, "Allow unequal variances (HC3).")] = False
    cluster: Annotated[
        Names | None, Flag("--cluster", "COL[,COL]", ERRORS, "Allow dependence within these groups.", is_list=True)
    ] = None
    hac: Annotated[
        int | None, Flag("--hac", "LAGS", ERRORS, "Allow dependence on earlier rows (Newey-West).", is_number=True)
    ] = None
    confidence: Annotated[
        float, Flag("--confidence", "SHARE", ERRORS, "Of the intervals. Default: 0.95.", is_number=True)
    ] = _DEFAULT_CONFIDENCE
    steps: Annotated[bool, Flag("--steps", "", ANALYSIS, "Show the working: X'X, X'y and the inverse.")] = False
    diagnose: Annotated[bool, Flag("--diagnose", "", ANALYSIS, "Check the residuals; list influential rows.")] = False
    residuals: Annotated[
        str | PathLike[str] | None, Flag("--residuals", "FILE.csv", ANALYSIS, "Write each row's residual and leverage.")
    ] = None
    anova: Annotated[bool, Flag("--anova", "", ANALYSIS, "Test each term as a whole (type II).")] = False
    hypothesis: Annotated[
        str | Sequence[str] | None,
        Flag("--hypothesis", "EQUATION", ANALYSIS, "Test weights, such as 'a = 2*b'. Repeatable.", is_list=True),
    ] = None
    metric: Annotated[
        str | None,
        Flag("--metric", "NAME", VALIDATION, "rmse (default), mae, r_squared; binomial: log_loss, auc, accuracy."),
    ] = None

    def __post_init__(self) -> None:
        require_choice(self.family, "--family", ("gaussian", "binomial", "poisson"))
        super().__post_init__()
        require_choice(self.method, "--method", ("normal", "gradient"))
        store(self, "degree", as_whole(self.degree, "--degree", 1, limits.POWER))
        store(self, "confidence", as_number(self.confidence, "--confidence"))
        require_usage(0 < self.confidence < 1, "--confidence takes a share between 0 and 1, such as 0.95.")
        if self.hac is not None:
            store(self, "hac", as_whole(self.hac, "--hac", 0, limits.LAGS))
        self._check_penalties()
        self._check_errors()
        self._check_model()
        self._check_analysis()

    def _check_penalties(self) -> None:
        require_usage(
            not (self.searches_ridge and self.has_lasso),
            "--ridge auto searches without a lasso. Beside --lasso, give --ridge a list, such as 0.1,1,10.",
        )
        smallest, largest = 1 / limits.MAGNITUDE, limits.MAGNITUDE
        for flag, values in (("--ridge", self.ridges), ("--lasso", self.lassos)):
            require_usage(
                all(value == 0 or smallest <= value <= largest for value in values),
                f"{flag} takes 0, or numbers from {smallest:g} to {largest:g}.",
            )
            require_usage(len(values) <= 1 or self.cv, f"Several values of {flag} need --cv to choose among them.")

    def _check_errors(self) -> None:
        kinds = self._given("--robust", "--cluster", "--hac")
        require_usage(len(kinds) < 2, f"{' and '.join(kinds)} are different kinds of standard error. Choose one.")
        self._forbid(
            ("--robust", "--cluster", "--hac", "--anova", "--hypothesis", "--confidence"),
            ("--ridge", "--lasso", "--method gradient"),
            "{first} needs standard errors, and {second} gives none.",
        )

    def _check_model(self) -> None:
        require_usage(
            self.intercept or not self.standardize, "--standardize centres the columns, which --no-intercept forbids."
        )
        require_usage(self.positive is None or self.family == "binomial", "--positive belongs to --family binomial.")
        self._forbid(("--absorb",), ("--no-intercept",), "The effects of --absorb hold the intercept. Drop {second}.")
        self._forbid(
            ("--absorb", "--family", "--lasso"), ("--method gradient",), "{first} has its own method. Drop {second}."
        )
        self._forbid(("--absorb", "--lasso"), ("--family",), "{first} is for least squares, so not for {second}.")

    def _check_analysis(self) -> None:
        self._forbid(
            ("--steps",),
            ("--absorb", "--family", "--lasso", "--method gradient"),
            "--steps shows how the normal equation is solved, and {second} takes other steps.",
        )
        self._forbid(
            ("--diagnose",),
            ("--ridge", "--lasso", "--method gradient", "--absorb", "--family"),
            "--diagnose needs the leverages of plain least squares, which {second} does not give. "
            "--residuals writes the residuals.",
        )

    def _given(self, *flags: str) -> list[str]:
        is_given = {
            "--robust": self.robust,
            "--cluster": bool(as_list(self.cluster)),
            "--hac": self.hac is not None,
            "--confidence": self.confidence != _DEFAULT_CONFIDENCE,
            "--anova": self.anova,
            "--hypothesis": bool(self.hypotheses),
            "--steps": self.steps,
            "--diagnose": self.diagnose,
            "--ridge": self.has_ridge,
            "--lasso": self.has_lasso,
            "--method gradient": self.method == "gradient",
            "--absorb": bool(as_list(self.absorb)),
            "--family": self.family != "gaussian",
            "--no-intercept": not self.intercept,
        }
        return [flag for flag in flags if is_given[flag]]

    def _forbid(self, firsts: Sequence[str], seconds: Sequence[str], message: str) -> None:
        for first in self._given(*firsts):
            for second in self._given(*seconds):
                require_usage(False, message.format(first=first, second=second))

    @property
    def known_metrics(self) -> tuple[str, ...]:
        if self.family == "binomial":
            return "log_loss", "accuracy", "balanced_accuracy", "auc"
        if self.family == "poisson":
            return "mean_deviance", "rmse", "mae", "r_squared"
        return "rmse", "mae", "r_squared"

    @cached_property
    def ridges(self) -> list[float]:
        """As typed; none for auto."""
        return [] if self.searches_ridge else as_numbers(self.ridge, "--ridge")

    @property
    def has_ridge(self) -> bool:
        return self.searches_ridge or any(self.ridges)

    @property
    def searches(self) -> bool:
        return self.searches_lasso or self.searches_ridge

    @property
    def searches_ridge(self) -> bool:
        return as_list(self.ridge) == ["auto"]

    @property
    def searches_lasso(self) -> bool:
        return as_list(self.lasso) == ["auto"]

    @cached_property
    def lassos(self) -> list[float]:
        """As typed; none for auto."""
        return [] if self.lasso is None or self.searches_lasso else as_numbers(self.lasso, "--lasso")

    @property
    def has_lasso(self) -> bool:
        return self.searches_lasso or any(self.lassos)

    @property
    def is_penalised(self) -> bool:
        return self.has_lasso or self.has_ridge

    @property
    def hypotheses(self) -> list[str]:
        return as_list(self.hypothesis)

    @property
    def errors(self) -> str:
        if as_list(self.cluster):
            return "cluster"
        if self.hac is not None:
            return "hac"
        return "hc3" if self.robust else "classical"

    @property
    def needs_later_passes(self) -> bool:
        """So that it pays to keep the rows from the first."""
        return bool(self.cv or self.errors != "classical" or self.diagnose or self.steps)

    @property
    def baselines(self) -> list[str]:
        """As COL=LEVEL."""
        if isinstance(self.baseline, Mapping):
            return [f"{name}={level}" for name, level in self.baseline.items()]
        return as_list(self.baseline)
