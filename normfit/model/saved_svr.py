"""What a support vector regression adds to a saved model. Its kernel and vectors are kept as a classifier's are."""

import numpy as np

from normfit.design.encoding import Encoding
from normfit.model import schema
from normfit.model.svr import SvrModel
from normfit.numerics.matrix import Matrix
from normfit.svm.kernels import Kernel
from normfit.svm.scaling import Scaling
from normfit.svm.tube import Regressor


def dump_svr(model: SvrModel, kernel: schema.Kernel | None, vectors: schema.Vectors | None) -> schema.Svr:
    regressor = model.regressor
    return schema.Svr(
        epsilon=model.epsilon,
        intercept=regressor.intercept,
        centre=regressor.scaling.centre.tolist(),
        factors=regressor.scaling.factors.tolist(),
        kernel=kernel,
        vectors=vectors,
    )


def load_svr(
    saved: schema.Svr, coefficients: list[float], encoding: Encoding, kernel: Kernel | None, vectors: Matrix | None
) -> SvrModel:
    """Raises ValueError if the parts do not agree."""
    is_sound = (
        (kernel is None) == (vectors is None)
        and len(coefficients) == (encoding.width if vectors is None else len(vectors))
        and len(saved.centre) == len(saved.factors) == encoding.width
        and encoding.columns[encoding.target.column].role == "number"
        and encoding.levels.keys() <= set(encoding.categories)
        and encoding.offset is None
    )
    if not is_sound:
        raise ValueError
    scaling = Scaling(np.array(saved.centre), np.array(saved.factors))
    regressor = Regressor(scaling, saved.intercept, np.array(coefficients), kernel, vectors)
    return SvrModel.of(encoding, regressor, saved.epsilon)
