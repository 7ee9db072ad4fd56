"""Models as the JSON that schema.py declares."""

from typing import Any, Literal

import msgspec
import numpy as np
import orjson

from normfit.design.encoding import Encoding
from normfit.design.terms import Factor
from normfit.model import schema
from normfit.model.absorbed import AbsorbedModel
from normfit.model.glm import GlmModel
from normfit.model.grouped import GroupedModel
from normfit.model.models import Model, RegressionModel, SvmModel
from normfit.model.saved_glm import dump_glm
from normfit.model.saved_imputation import dump_imputation
from normfit.model.saved_svr import dump_svr
from normfit.model.schema import FORMAT, FORMAT_VERSION
from normfit.model.svr import SvrModel
from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import DoubleDouble, rounded
from normfit.numerics.matrix import Matrix
from normfit.svm.kernels import Kernel
from normfit.svm.probability import Sigmoids
from normfit.version import __version__


def dump_model(model: Model) -> bytes:
    document = schema.Document(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        written_by=f"normfit {__version__}",
        encoding=_dump_encoding(model.encoding),
        kind=_kind(model),
        regression=_dump_regression(model) if isinstance(model, RegressionModel) else None,
        svm=_dump_svm(model) if isinstance(model, SvmModel) else None,
        grouped=_dump_grouped(model) if isinstance(model, GroupedModel) else None,
        record=schema.NO_RECORD if model.record is None else msgspec.Raw(model.record),
    )
    return msgspec.json.encode(document, enc_hook=lambda numpy_scalar: numpy_scalar.item()) + b"\n"


def _kind(model: Model) -> Literal["regression", "svm", "grouped"]:
    if isinstance(model, GroupedModel):
        return "grouped"
    return "svm" if isinstance(model, SvmModel) else "regression"


def _dump_grouped(grouped: GroupedModel) -> schema.Grouped:
    encodings = {id(model.encoding): model.encoding for model in grouped.models}
    places = {identity: place for place, identity in enumerate(encodings)}
    groups = [
        schema.Group(
            key=key,
            encoding=places[id(model.encoding)],
            regression=_dump_regression(model) if isinstance(model, RegressionModel) else None,
            svm=_dump_svm(model) if isinstance(model, SvmModel) else None,
        )
        for key, model in zip(grouped.keys, grouped.models, strict=True)
    ]
    return schema.Grouped(by=grouped.by, encodings=list(map(_dump_encoding, encodings.values())), groups=groups)


def _dump_matrix(matrix: Floats) -> Any:
    """Ready-made JSON for a list of rows. orjson reads the array directly, which is twice as fast as through lists."""
    return msgspec.Raw(orjson.dumps(np.ascontiguousarray(matrix), option=orjson.OPT_SERIALIZE_NUMPY))


def _dump_factor(factor: Factor) -> schema.Factor:
    return schema.Factor(factor.column, factor.kind, factor.power)


def _dump_encoding(encoding: Encoding) -> schema.Encoding:
    return schema.Encoding(
        file_columns=encoding.file_columns,
        has_header=encoding.has_header,
        columns={name: schema.Column(**column._asdict()) for name, column in encoding.columns.items()},
        missing=encoding.missing,
        target=_dump_factor(encoding.target),
        terms=[
            schema.Term(factors=[_dump_factor(factor) for factor in term], contrasts=sorted(contrasts))
            for term, contrasts in zip(encoding.terms, encoding.contrasts, strict=True)
        ],
        centres=dict(encoding.centres),
        levels=dict(encoding.levels),
        baselines=dict(encoding.baselines),
        sparse_indices=encoding.sparse_indices,
        decimal_commas=encoding.decimal_commas,
        derived=tuple(encoding.derived),
        imputation=dump_imputation(encoding),
        offset=None if encoding.offset is None else _dump_factor(encoding.offset),
        subtracts_offset=encoding.subtracts_offset,
    )


def _dump_regression(model: RegressionModel) -> schema.Regression:
    uncertainty = None
    if model.uncertainty is not None:
        uncertainty = schema.Uncertainty(
            covariance_root=_dump_matrix(model.uncertainty.covariance_root),
            residual_sd=model.uncertainty.residual_sd,
            t_quantile=model.uncertainty.t_quantile,
            confidence=model.uncertainty.confidence,
        )
    null_space = None
    if model.null_space is not None:
        null_space = schema.NullSpace(
            directions=_dump_matrix(model.null_space.directions), tolerances=model.null_space.tolerances.tolist()
        )
    return schema.Regression(
        null_space=null_space,
        glm=dump_glm(model) if isinstance(model, GlmModel) else msgspec.UNSET,
        effects=_dump_effects(model) if isinstance(model, AbsorbedModel) else msgspec.UNSET,
        svr=_dump_svr(model) if isinstance(model, SvrModel) else msgspec.UNSET,
        weights=rounded(model.coefficients).tolist(),
        weights_low=model.coefficients.low.tolist() if isinstance(model.coefficients, DoubleDouble) else None,
        weights_column=model.weights_column,
        uncertainty=uncertainty,
    )


def _dump_svr(model: SvrModel) -> schema.Svr:
    kernel, vectors = model.regressor.kernel, model.regressor.vectors
    saved_kernel = None if kernel is None else _dump_kernel(kernel)
    return dump_svr(model, saved_kernel, None if vectors is None else _dump_vectors(vectors))


def _dump_effects(model: AbsorbedModel) -> dict[str, schema.Effect]:
    return {
        name: schema.Effect(values=effect.values.tolist(), relations=_dump_matrix(effect.relations.T))
        for name, effect in model.effects.items()
    }


def _dump_svm(model: SvmModel) -> schema.Svm:
    classifier = model.classifier
    machines = []
    for pair, intercept, column in zip(classifier.pairs, classifier.intercepts, classifier.coefficients.T, strict=True):
        places = np.flatnonzero(column)
        machines.append(
            schema.Machine(
                classes=pair, intercept=intercept, places=places.tolist(), coefficients=column[places].tolist()
            )
        )
    return schema.Svm(
        classes=model.classes,
        class_of_label=dict(model.class_of_label),
        centre=classifier.scaling.centre.tolist(),
        factors=classifier.scaling.factors.tolist(),
        kernel=None if classifier.kernel is None else _dump_kernel(classifier.kernel),
        machines=machines,
        vectors=None if classifier.vectors is None else _dump_vectors(classifier.vectors),
        sigmoids=msgspec.UNSET if model.sigmoids is None else _dump_sigmoids(model.sigmoids),
    )


def _dump_sigmoids(sigmoids: Sigmoids) -> list[tuple[float, float]]:
    return list(zip(sigmoids.slopes.tolist(), sigmoids.intercepts.tolist(), strict=True))


def _dump_kernel(kernel: Kernel) -> schema.Kernel:
    return schema.Kernel(name=kernel.name, gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.coef0)


def _dump_vectors(vectors: Matrix) -> schema.Vectors:
    sparse = None
    if vectors.sparse is not None:
        sparse = schema.SparseRows(
            values=vectors.sparse.data.tolist(),
            places=vectors.sparse.indices.tolist(),
            bounds=vectors.sparse.indptr.tolist(),
        )
    return schema.Vectors(
        dense_columns=vectors.dense_columns.tolist(), dense=_dump_matrix(vectors.dense), sparse=sparse
    )
