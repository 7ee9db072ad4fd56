"""normfit's fits as scikit-learn estimators. Each keeps normfit's own result, with its proof, as `result_`."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.class_weight import compute_sample_weight
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("normfit.sklearn needs scikit-learn: pip install 'normfit[sklearn]'") from error

from normfit.api.regression import fit_regression
from normfit.api.svm import fit_svm
from normfit.errors import InputError
from normfit.numerics.arrays import Floats, Ints
from normfit.numerics.matrix import Matrix
from normfit.regression.families import FAMILIES

__all__ = ["SVC", "SVR", "LinearRegression", "LogisticRegression"]

ClassWeight = str | Mapping[Any, float] | None
_TARGET, _WEIGHT = "y", "weight"


class _Estimator(BaseEstimator):
    result_: Any

    def _checked(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Floats, Any, Floats | None]:
        rows, target = validate_data(self, X, y, dtype=np.float64, y_numeric=isinstance(self, RegressorMixin))
        if sample_weight is None:
            return rows, target, None
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.shape != target.shape:
            raise ValueError(f"sample_weight has the shape {weights.shape}, and y has {target.shape}.")
        if not weights.any():
            raise ValueError("Every sample weight is zero.")
        return rows, target, weights

    def _run(self, fit: Callable[..., Any], rows: Floats, target: Any, weights: Floats | None, **options: Any) -> None:
        """The columns are renamed, so that none is left out for its name."""
        table = _frame(rows)
        table[_TARGET] = target
        if weights is not None:
            table[_WEIGHT] = weights
        try:
            self.result_ = fit(table, target=_TARGET, weights=None if weights is None else _WEIGHT, **options)
        except InputError as error:
            raise ValueError(str(error)) from error
        for notice in self.result_.warnings:
            if notice.code in ("not_converged", "singular_matrix"):
                category = ConvergenceWarning if notice.code == "not_converged" else UserWarning
                warnings.warn(notice.message, category, stacklevel=3)

    def _new_rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows: Floats = validate_data(self, X, dtype=np.float64, reset=False)
        return rows


def _frame(rows: Floats) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=[f"x{column + 1}" for column in range(rows.shape[1])])


def _coefficients(weights: Mapping[str, float | None]) -> Floats:
    """A column that the others determine gets 0."""
    return np.array([weight or 0.0 for weight in weights.values()])


class _Classifier(ClassifierMixin, _Estimator):
    class_weight: ClassWeight

    def _classes(self, y: Any, weights: Floats | None) -> tuple[Ints, Floats | None]:
        """Each row's index in `classes_`, and its weight times its class's."""
        check_classification_targets(y)
        self.classes_ = np.unique(y if weights is None else y[weights != 0])
        if len(self.classes_) < 2:
            raise ValueError("A classifier needs two classes, and the data has only 1 class.")
        codes = np.minimum(np.searchsorted(self.classes_, y), len(self.classes_) - 1)
        if self.class_weight is None:
            return codes, weights
        weights = np.ones(len(y)) if weights is None else weights
        if self.class_weight != "balanced":
            return codes, weights * compute_sample_weight(self.class_weight, y)
        totals = np.bincount(codes, weights)
        return codes, weights * (totals.mean() / totals)[codes]


def _names(codes: Ints) -> Any:
    """Labels that sort as the classes do. As text, any number of them are classes."""
    return np.array([f"class {code:03}" for code in range(codes.max() + 1)], dtype=object)[codes]


class LinearRegression(RegressorMixin, _Estimator):
    """Least squares by the normal equation."""

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        self._run(fit_regression, *self._checked(X, y, sample_weight), intercept=self.fit_intercept)
        self.coef_ = _coefficients(self.result_.weights)
        self.intercept_ = self.result_.intercept or 0.0
        self.rank_ = self.result_.rank - int(self.fit_intercept)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        return np.asarray(self._new_rows(X) @ self.coef_ + self.intercept_)


class LogisticRegression(_Classifier):
    """For two classes, with the penalty |w|² / 2 beside C times the log loss. `C=np.inf` has none."""

    def __init__(self, *, C: float = 1.0, fit_intercept: bool = True, class_weight: ClassWeight = None) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, target, weights = self._checked(X, y, sample_weight)
        codes, weights = self._classes(target, weights)
        if len(self.classes_) > 2:
            raise ValueError("Only binary classification is supported. Use SVC, or OneVsRestClassifier.")
        if not self.C > 0:
            raise ValueError("C takes a number above 0.")
        self._run(
            fit_regression, rows, codes, weights, family="binomial", ridge=1 / self.C, intercept=self.fit_intercept
        )
        self.coef_ = _coefficients(self.result_.weights)[None]
        self.intercept_ = np.array([self.result_.intercept or 0.0])
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        return np.asarray(self._new_rows(X) @ self.coef_[0] + self.intercept_[0])

    def predict_proba(self, X: ArrayLike) -> Floats:
        return FAMILIES["binomial"].mean(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: ArrayLike) -> Any:
        is_positive = self.decision_function(X) >= 0
        return self.classes_[is_positive.astype(np.intp)]


class _SupportVectors(_Estimator):
    C: float
    kernel: str
    degree: int
    gamma: str | float
    coef0: float
    tol: float

    def _options(self, rows: Floats, weights: Floats | None) -> dict[str, Any]:
        options: dict[str, Any] = {"C": self.C, "kernel": self.kernel, "tol": self.tol}
        if self.kernel == "poly":
            options |= {"degree": self.degree, "coef0": self.coef0}
        if self.kernel != "linear":
            options["gamma"] = self._gamma(rows, weights)
        return options

    def _gamma(self, rows: Floats, weights: Floats | None) -> float:
        """scikit-learn's "auto" is a formula, where normfit's is a search. A weight counts as so many rows."""
        if self.gamma == "auto":
            return float(1 / rows.shape[1])
        if self.gamma != "scale":
            return float(self.gamma)
        mean = np.average(rows.mean(axis=1), weights=weights)
        variance = np.average(np.square(rows - mean).mean(axis=1), weights=weights)
        return float(1 / (rows.shape[1] * variance)) if variance else 1.0

    def _require_weights(self) -> None:
        check_is_fitted(self)
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available with a linear kernel.")


class SVC(_Classifier, _SupportVectors):
    """A machine for each pair of classes. `tol` is the duality gap to reach."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-9,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        random_state: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.probability = probability
        self.tol = tol
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, target, own_weights = self._checked(X, y, sample_weight)
        codes, weights = self._classes(target, own_weights)
        options = self._options(rows, own_weights) | {"probability": self.probability, "seed": self.random_state or 0}
        self._run(fit_svm, rows, _names(codes), weights, **options)

        machines = self.result_.machines
        dual = np.zeros((len(self.classes_) - 1, len(rows)))  # LIBSVM's layout: a row for each other class
        for machine, (first, second) in zip(machines, self._classifier.pairs, strict=True):
            places = np.where(machine.signs > 0, first, second - 1)
            dual[places, machine.row_numbers - 1] = self._sign * machine.signs * machine.alpha
        support = np.flatnonzero(dual.any(axis=0))
        self.support_ = support[np.argsort(codes[support], kind="stable")]
        self.support_vectors_ = rows[self.support_]
        self.n_support_ = np.bincount(codes[support], minlength=len(self.classes_))
        self.dual_coef_ = dual[:, self.support_]
        self.intercept_ = self._sign * np.array([machine.intercept for machine in machines])
        return self

    @property
    def _classifier(self) -> Any:
        return self.result_.model.classifier

    @property
    def _sign(self) -> int:
        """With over two classes, scikit-learn takes the first of a pair as positive."""
        return 1 if len(self.classes_) == 2 else -1

    @property
    def coef_(self) -> Floats:
        self._require_weights()
        return self._sign * np.array([_coefficients(machine.weights) for machine in self.result_.machines])

    def _scores(self, X: ArrayLike) -> Floats:
        rows = self._new_rows(X)
        return np.asarray(self._classifier.scores(Matrix.of(rows)))

    def decision_function(self, X: ArrayLike) -> Floats:
        """With many classes, the votes plus a fraction that breaks ties; or for "ovo", the score of each pair."""
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0]
        if self.decision_function_shape == "ovo":
            return -scores
        votes, summed_scores = self._classifier.votes(scores)
        return np.asarray(votes + summed_scores / (3 * (np.abs(summed_scores) + 1)))

    def predict(self, X: ArrayLike) -> Any:
        scores = self._scores(X)
        return self.classes_[self._classifier.decide(scores)]

    @available_if(lambda estimator: estimator.probability)
    def predict_proba(self, X: ArrayLike) -> Floats:
        rows = self._new_rows(X)
        columns = self.result_.predict(_frame(rows))
        if len(self.classes_) == 2:
            return np.column_stack([1 - columns["probability"], columns["probability"]])
        return np.asarray(columns.filter(regex="^p_"))


class SVR(RegressorMixin, _SupportVectors):
    """Support vector regression. `tol` is the duality gap to reach."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        epsilon: float = 0.1,
        tol: float = 1e-9,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.epsilon = epsilon
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, target, weights = self._checked(X, y, sample_weight)
        self._run(fit_svm, rows, target, weights, epsilon=self.epsilon, **self._options(rows, weights))
        vectors = self.result_.support_vectors
        self.support_ = np.array([vector["row"] - 1 for vector in vectors], np.intp)
        self.support_vectors_ = rows[self.support_]
        self.n_support_ = np.array([len(vectors)])
        self.dual_coef_ = self.result_.signed_alpha[self.result_.signed_alpha != 0][None]
        self.intercept_ = np.array([self.result_.intercept])
        return self

    @property
    def coef_(self) -> Floats:
        self._require_weights()
        return _coefficients(self.result_.weights)[None]

    def predict(self, X: ArrayLike) -> Floats:
        rows = self._new_rows(X)
        return np.asarray(self.result_.predict(_frame(rows))["prediction"])
