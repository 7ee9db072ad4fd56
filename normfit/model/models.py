"""The two kinds of model: a column encoding, and what turns its design into predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from normfit.design.encoding import Encoding
from normfit.numerics.arrays import Bools, Floats
from normfit.numerics.double_double import DoubleDouble, Number, rounded
from normfit.numerics.matrix import row_batches
from normfit.regression.estimability import NullSpace
from normfit.table.block import Block

if TYPE_CHECKING:
    from normfit.svm.multiclass import Classifier
    from normfit.svm.probability import Sigmoids


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    inputs: tuple[str, ...] = field(default=(), kw_only=True, compare=False)  # never to be saved over
    record: bytes | None = field(default=None, kw_only=True, compare=False, repr=False)  # JSON: see fit/record.py


@dataclass(frozen=True)
class Uncertainty:
    covariance_root: Floats  # R, where R R' is the covariance of the weights
    residual_sd: float
    t_quantile: float
    confidence: float


@dataclass(frozen=True)
class RegressionModel(Model):
    coefficients: Number  # of the centred design; double-double where its terms cancel
    uncertainty: Uncertainty | None = None
    weights_column: str | None = None
    null_space: NullSpace | None = None  # of a singular fit

    @property
    def target_centre(self) -> float:
        return self.encoding.centres.get(self.encoding.target.variable, 0.0)

    def centred_fit(self, block: Block) -> Number:
        if isinstance(self.coefficients, DoubleDouble):
            return self.encoding.exact_design(block) @ self.coefficients
        return self.encoding.design(block) @ self.coefficients

    def fitted(self, block: Block) -> Floats:
        """On the scale of the fit, which is the log's for a log target."""
        fitted = self.centred_fit(block) + self.target_centre
        return rounded(fitted + self.encoding.offsets(block) if self.encoding.subtracts_offset else fitted)

    def residuals(self, block: Block) -> Floats:
        values = self.encoding.exact_values if isinstance(self.coefficients, DoubleDouble) else self.encoding.values
        return rounded(values(block, self.encoding.target) - self.centred_fit(block))

    def is_estimable(self, block: Block) -> Bools:
        if self.null_space is None:
            return np.ones(len(block), bool)
        return self.null_space.is_estimable(self.encoding.design(block))

    def in_file_units(self, fitted: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(fitted) if self.encoding.target.kind == "log" else fitted

    def half_widths(self, block: Block, precisions: Floats | float) -> Floats:
        """Of the interval for a new row with that precision weight; an infinite one gives the band of the mean."""
        assert self.uncertainty
        design, root = self.encoding.design(block), self.uncertainty.covariance_root
        variances = np.zeros(len(block)) + self.uncertainty.residual_sd**2 / precisions
        for rows in row_batches(len(block), root.shape[1]):
            variances[rows] += np.square(design.take(rows) @ root).sum(axis=1)
        widths: Floats = self.uncertainty.t_quantile * np.sqrt(variances)
        return widths


@dataclass(frozen=True)
class SvmModel(Model):
    classes: tuple[str, ...]  # with two, the negative and then the positive
    class_of_label: Mapping[str, int]  # under --positive, several labels can share a class
    classifier: "Classifier"
    sigmoids: "Sigmoids | None" = None  # with --probability
