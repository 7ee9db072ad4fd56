"""The options of svm."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from normfit import limits
from normfit.errors import UsageError, require_usage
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
from normfit.options.fitting import COLUMNS, KERNEL, MODEL, SOLVER, VALIDATION, Column, FitOptions

LINEAR_TOLERANCE = 1e-9
KERNEL_TOLERANCE = 1e-6
_SEARCH_TOLERANCE = 1e-4  # margins come to about 1e-3, which changes few held-out predictions
_LOOSEST_TOLERANCE = 1e-4  # margins may be off by 1000 times this, and those of 0 and 1 must stay apart
SMALLEST_C = 1e-30
LARGEST_C = 1e30
_DEFAULT_POLY_DEGREE = 3

ClassWeight = Names | Mapping[str, float] | Mapping[int, float] | None


@dataclass(frozen=True, kw_only=True)
class SvmOptions(FitOptions):
    weights: Annotated[Column, Flag("--weights", "COL", COLUMNS, "Multiply C by row; rows of 0 are not used.")] = None
    C: Annotated[
        Numbers,
        Flag(
            "--C -C",
            "C",
            MODEL,
            "Cost of slack, a list to compare, or auto; inf is the hard margin. Default: 1.",
            is_list=True,
        ),
    ] = 1.0
    positive: Annotated[str | int | None, Flag("--positive", "LABEL", MODEL, "Set this label against the rest.")] = None
    class_weight: Annotated[
        ClassWeight,
        Flag("--class-weight", "WEIGHTS", MODEL, "Multiply C by class: balanced, or LABEL=W,...", is_list=True),
    ] = None
    probability: Annotated[bool, Flag("--probability", "", MODEL, "Also learn probabilities, for predict.")] = False
    epsilon: Annotated[
        float | None, Flag("--epsilon", "E", MODEL, "Regress a number: errors up to E cost nothing.", is_number=True)
    ] = None
    kernel: Annotated[
        Literal["linear", "rbf", "poly"], Flag("--kernel", "NAME", KERNEL, "linear (default), rbf or poly.")
    ] = "linear"
    gamma: Annotated[
        Numbers | None,
        Flag(
            "--gamma",
            "G",
            KERNEL,
            "A number, a list with --cv, or auto. Default: 1 / (columns * variance).",
            is_list=True,
        ),
    ] = None
    degree: Annotated[int | None, Flag("--degree", "N", KERNEL, "Of poly. Default: 3.", is_number=True)] = None
    coef0: Annotated[float | None, Flag("--coef0", "X", KERNEL, "Of poly. Default: 0.", is_number=True)] = None
    tol: Annotated[
        float | None,
        Flag("--tol", "GAP", SOLVER, "Duality gap to reach. Default: 1e-9; with a kernel, 1e-6.", is_number=True),
    ] = None
    max_sweeps: Annotated[
        int | None, Flag("--max-sweeps", "N", SOLVER, "Give up after this many sweeps.", is_number=True)
    ] = None
    warm_start: Annotated[bool, Flag("--no-warm-start", "", SOLVER, "Use the ascent alone.")] = True
    metric: Annotated[
        str | None,
        Flag(
            "--metric",
            "NAME",
            VALIDATION,
            "accuracy, balanced_accuracy or auc; with --epsilon, rmse, mae or r_squared.",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_usage(
            all(SMALLEST_C <= value <= LARGEST_C or value == math.inf for value in self.penalties),
            f"--C takes numbers above 0 (from {SMALLEST_C:g} to {LARGEST_C:g}), or inf for the hard margin.",
        )
        self._check_kernel()
        self._check_epsilon()
        require_usage(
            0 < self.tolerance <= _LOOSEST_TOLERANCE, f"--tol takes a number above 0, up to {_LOOSEST_TOLERANCE:g}."
        )
        if self.max_sweeps is not None:
            store(self, "max_sweeps", as_whole(self.max_sweeps, "--max-sweeps", 1, 10**18))
        require_usage(len(self.gammas) == 1 or self.cv, "Several values of --gamma need --cv to choose among them.")
        require_usage(
            not isinstance(self.class_weights, dict) or all(0 < w < math.inf for w in self.class_weights.values()),
            "--class-weight takes weights above 0.",
        )

    def _check_epsilon(self) -> None:
        if self.epsilon is None:
            return
        store(self, "epsilon", as_number(self.epsilon, "--epsilon"))
        require_usage(0 <= self.epsilon <= limits.MAGNITUDE, "--epsilon takes 0 or more, in the units of the target.")
        for flag, is_given in (
            ("--positive", self.positive is not None),
            ("--class-weight", self.class_weights is not None),
            ("--probability", self.probability),
        ):
            require_usage(not is_given, f"{flag} is for classes, and --epsilon regresses a number. Leave out one.")

    def _check_kernel(self) -> None:
        require_choice(self.kernel, "--kernel", ("linear", "rbf", "poly"))
        require_usage(self.gamma is None or self.kernel != "linear", "--gamma belongs to --kernel rbf or poly.")
        require_usage(
            self.kernel == "poly" or (self.degree is None and self.coef0 is None),
            "--degree and --coef0 belong to --kernel poly.",
        )
        require_usage(
            all(value is None or 0 < value < math.inf for value in self.gammas), "--gamma takes numbers above 0."
        )
        if self.degree is not None:
            store(self, "degree", as_whole(self.degree, "--degree", 1, limits.POWER))
        if self.coef0 is not None:
            require_usage(
                0 <= as_number(self.coef0, "--coef0") < math.inf,
                "--coef0 must be 0 or more: below that, no optimum can be proved.",
            )

    @property
    def known_metrics(self) -> tuple[str, ...]:
        if self.epsilon is not None:
            return "rmse", "mae", "r_squared"
        if self.class_weights:
            return "balanced_accuracy", "accuracy", "auc"
        return "accuracy", "balanced_accuracy", "auc"

    @property
    def searches(self) -> bool:
        return self.searches_C or self.searches_gamma

    @property
    def searches_C(self) -> bool:
        return as_list(self.C) == ["auto"]

    @property
    def searches_gamma(self) -> bool:
        return as_list(self.gamma) == ["auto"]

    @cached_property
    def penalties(self) -> list[float]:
        """As typed; the default for auto."""
        return [1.0] if self.searches_C else as_numbers(self.C, "--C")

    @cached_property
    def gammas(self) -> list[float | None]:
        """As typed; the default for auto."""
        return [None] if self.gamma is None or self.searches_gamma else [*as_numbers(self.gamma, "--gamma")]

    @property
    def poly_degree(self) -> int:
        return self.degree or _DEFAULT_POLY_DEGREE

    @property
    def tolerance(self) -> float:
        if self.tol is not None:
            return as_number(self.tol, "--tol")
        return LINEAR_TOLERANCE if self.kernel == "linear" else KERNEL_TOLERANCE

    @property
    def search_tolerance(self) -> float:
        """For the folds of a large search with a kernel. The chosen values are fitted to `tolerance`."""
        return _SEARCH_TOLERANCE if self.tol is None else self.tolerance

    @cached_property
    def class_weights(self) -> Literal["balanced"] | dict[str, float] | None:
        given = self.class_weight
        pairs: list[tuple[object, object]]
        if isinstance(given, Mapping):
            pairs = list(given.items())
        elif not as_list(given):
            return None
        elif as_list(given) == ["balanced"]:
            return "balanced"
        else:
            pairs = [pair for entry in as_list(given) for pair in _labelled_weights(entry)]
        try:
            return {str(label): float(str(weight)) for label, weight in pairs}
        except ValueError:
            raise UsageError("--class-weight takes balanced, or LABEL=WEIGHT pairs such as yes=5.") from None


def _labelled_weights(entry: str) -> list[tuple[object, object]]:
    """A label may hold commas and equals signs, as `>=50K` does, but a weight holds neither."""
    pairs: list[tuple[object, object]] = []
    pending: list[str] = []
    for part in entry.rstrip(", ").split(","):
        pending.append(part)
        if "=" in part:
            label, _, weight = ",".join(pending).rpartition("=")
            pairs.append((label, weight if label else ""))
            pending = []
    if pending:
        pairs.append((",".join(pending), ""))
    return pairs
