"""A support vector regression, which predicts as any regression does, but has no intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from normfit.design.encoding import Encoding
from normfit.model.models import RegressionModel
from normfit.numerics.arrays import Floats
from normfit.table.block import Block

if TYPE_CHECKING:
    from normfit.svm.tube import Regressor


@dataclass(frozen=True, kw_only=True)
class SvrModel(RegressionModel):
    """Its `coefficients` are the regressor's: of the scaled columns, or of the support vectors."""

    regressor: "Regressor"
    epsilon: float

    @classmethod
    def of(cls, encoding: Encoding, regressor: "Regressor", epsilon: float, inputs: Sequence[str] = ()) -> "SvrModel":
        return cls(encoding, regressor.coefficients, regressor=regressor, epsilon=epsilon, inputs=tuple(inputs))

    def centred_fit(self, block: Block) -> Floats:
        return self.regressor.predict(self.encoding.design(block))
