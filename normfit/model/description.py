"""What a model without a record still tells of its fit, in the fields of a result. Format 1 kept no record."""

from typing import Any

import numpy as np

from normfit.design.centring import basis_of
from normfit.model.glm import GlmModel
from normfit.model.models import Model, RegressionModel, SvmModel
from normfit.model.svr import SvrModel
from normfit.numerics.double_double import DoubleDouble, double_double


def describe_model(model: Model) -> dict[str, Any]:
    described = {"target": model.encoding.target.name, "options": None}
    if isinstance(model, SvrModel):
        return described | {"command": "svm", "epsilon": model.epsilon}
    if isinstance(model, RegressionModel):
        return described | _regression(model)
    if isinstance(model, SvmModel):
        return described | _svm(model)
    return described


def _regression(model: RegressionModel) -> dict[str, Any]:
    encoding, uncertainty = model.encoding, model.uncertainty
    basis = basis_of(encoding, set())
    centred = double_double(model.coefficients)
    # The target's own coefficient is -1, which moves its centre into the intercept.
    weights = basis.uncentre(DoubleDouble(np.append(centred.high, -1.0), np.append(centred.low, 0.0)))[:-1]
    errors = np.zeros(encoding.width)
    if uncertainty:
        errors = np.linalg.norm(basis.uncentre_rows(uncertainty.covariance_root), axis=1)
    return {
        "command": "regress",
        "family": model.family.name if isinstance(model, GlmModel) else "gaussian",
        "baselines": dict(encoding.baselines),
        "residual_sd": uncertainty.residual_sd if uncertainty else None,
        "inference": [
            {"name": name, "weight": weight, "std_error": error or None}
            for name, weight, error in zip(encoding.names, weights.tolist(), errors.tolist(), strict=True)
        ],
    }


def _svm(model: SvmModel) -> dict[str, Any]:
    classifier, kernel = model.classifier, model.classifier.kernel
    described: dict[str, Any] = {"command": "svm", "labels": list(model.classes), "kernel": {"name": "linear"}}
    if len(classifier.pairs) == 1:
        negative, positive = classifier.pairs[0]
        described["classes"] = {"negative": model.classes[negative], "positive": model.classes[positive]}
    if kernel:
        described["kernel"] = {name: getattr(kernel, name) for name in ("name", "gamma", "degree", "coef0")}
    elif len(classifier.pairs) == 1:
        weights, intercept = classifier.scaling.in_file_units(classifier.coefficients[:, 0], classifier.intercepts[0])
        described["intercept"] = intercept
        described["weights"] = dict(zip(model.encoding.names, weights.tolist(), strict=True))
    return described
