"""Models from the JSON that schema.py declares. Every released version must keep opening."""

import codecs
import math
from contextlib import suppress
from dataclasses import replace
from itertools import chain, combinations

import msgspec
import numpy as np

from normfit import limits
from normfit.design.encoding import Column, Encoding, reparsed
from normfit.design.terms import ALL_SPARSE_FEATURES, Factor
from normfit.errors import InputError
from normfit.model import schema
from normfit.model.absorbed import AbsorbedModel, Effect
from normfit.model.grouped import GroupedModel
from normfit.model.migrations import MIGRATIONS
from normfit.model.models import Model, RegressionModel, SvmModel, Uncertainty
from normfit.model.saved_glm import load_glm
from normfit.model.saved_imputation import load_imputation
from normfit.model.saved_svr import load_svr
from normfit.model.schema import FORMAT, FORMAT_VERSION
from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import DoubleDouble, Number
from normfit.numerics.matrix import Matrix, csr
from normfit.output import FilePath
from normfit.regression.estimability import NullSpace
from normfit.svm.kernels import Kernel
from normfit.svm.multiclass import Classifier
from normfit.svm.probability import Sigmoids
from normfit.svm.scaling import Scaling
from normfit.table.source import Source

_START_BYTES = 64  # enough to hold the format's name, and to turn away a large data file unread
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
DAMAGE = (*_UNREADABLE, LookupError, TypeError, AttributeError, ValueError, ArithmeticError)


def read_model(path: FilePath) -> Model:
    source = Source.of(path)
    with source.open() as stream:
        content = stream.read(_START_BYTES).removeprefix(codecs.BOM_UTF8)
        if not content.lstrip().startswith(b"{"):
            raise _not_a_model(source.label)
        content += stream.read()
    try:
        document = _decode(content, source.label)
        model = _load_document(document)
    except DAMAGE:
        raise damaged_model(source.label) from None
    return replace(model, record=bytes(document.record)) if document.record else model


def damaged_model(label: str) -> InputError:
    return InputError(f"{label} is a damaged model. Fit it again with --save.")


def _not_a_model(label: str) -> InputError:
    return InputError(f"{label} is not a normfit model. The model comes first; --save MODEL.json writes one.")


def _decode(content: bytes, label: str) -> schema.Document:
    # A sound model of the current version, the usual case, is parsed only once.
    with suppress(*_UNREADABLE):
        document = msgspec.json.decode(content, type=schema.Document)
        if document.format == FORMAT and document.format_version == FORMAT_VERSION:
            return document

    try:
        plain = msgspec.json.decode(content)
    except _UNREADABLE:
        if FORMAT.encode() in content[:_START_BYTES]:
            raise
        raise _not_a_model(label) from None
    if plain.get("format") != FORMAT:
        raise _not_a_model(label)
    version = msgspec.convert(plain, schema.Header).format_version
    if version > FORMAT_VERSION:
        raise InputError(
            f"{label} is a model of format version {version}, from a newer normfit. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade it."
        )
    for older in range(version, FORMAT_VERSION):
        plain = MIGRATIONS[older](plain) | {"format_version": older + 1}
    return msgspec.convert(plain, schema.Document)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _vector(values: list[float], length: int) -> Floats:
    _require(len(values) == length)
    return np.array(values, dtype=np.float64)


def _matrix(rows: list[list[float]], height: int, width: int) -> Floats:
    _require(len(rows) == height and all(len(row) == width for row in rows))
    return np.fromiter(chain.from_iterable(rows), np.float64, height * width).reshape(height, width)


def _load_document(document: schema.Document) -> Model:
    encoding = _load_encoding(document.encoding)
    if document.kind == "regression" and document.regression is not None:
        return _load_regression(document.regression, encoding)
    if document.kind == "svm" and document.svm is not None:
        return _load_svm(document.svm, encoding)
    if document.kind == "grouped" and document.grouped is not None:
        return _load_grouped(document.grouped, encoding)
    raise ValueError


def _load_grouped(saved: schema.Grouped, encoding: Encoding) -> GroupedModel:
    encodings = [_load_encoding(one) for one in saved.encodings]
    _require(set(saved.by) <= set(encoding.categories) and len(set(saved.by)) == len(saved.by))
    levels = [frozenset(encoding.levels[name]) for name in saved.by]
    models: list[Model] = []
    for group in saved.groups:
        _require(all(level in known for level, known in zip(group.key, levels, strict=True)))
        if group.regression is not None:
            models.append(_load_regression(group.regression, encodings[group.encoding]))
        elif group.svm is not None:
            models.append(_load_svm(group.svm, encodings[group.encoding]))
    _require(len(models) == len(saved.groups) and len({type(model) for model in models}) == 1)
    _require(len({model.sigmoids is None for model in models if isinstance(model, SvmModel)}) <= 1)
    read = set(encoding.uses())
    distinct = {id(model.encoding): model.encoding for model in models}.values()
    _require(all(read.issuperset(one.uses()) and one.target == encoding.target for one in distinct))
    return GroupedModel(encoding, saved.by, [group.key for group in saved.groups], models)


def _load_factor(saved: schema.Factor) -> Factor:
    return Factor(saved.column, saved.kind, saved.power)


def _load_encoding(saved: schema.Encoding) -> Encoding:
    columns = {name: Column(**msgspec.structs.asdict(column)) for name, column in saved.columns.items()}
    encoding = Encoding(
        file_columns=saved.file_columns,
        has_header=saved.has_header,
        columns=columns,
        derived=reparsed(saved.derived, columns),
        offset=None if saved.offset is None else _load_factor(saved.offset),
        subtracts_offset=saved.subtracts_offset,
        target=_load_factor(saved.target),
        terms=tuple(tuple(map(_load_factor, term.factors)) for term in saved.terms),
        contrasts=tuple(frozenset(term.contrasts) for term in saved.terms),
        centres=saved.centres,
        levels=saved.levels,
        baselines=saved.baselines,
        sparse_indices=saved.sparse_indices,
        missing=saved.missing,
        decimal_commas=saved.decimal_commas,
    )
    _require(encoding.target.column in encoding.columns)
    _require(encoding.target.is_numeric and encoding.target.power == 1)
    _require(encoding.offset is None or (encoding.offset.is_numeric and encoding.offset.power == 1))
    for factor in encoding.inputs:
        roles = ("number", "date") if factor.is_numeric else ("category", "category with blank")
        _require(encoding.columns[factor.column].role in roles)
    for term in encoding.terms:
        if any(factor.kind == "sparse" for factor in term):
            _require(term == ALL_SPARSE_FEATURES)
    _require(0 < encoding.width <= limits.DESIGN_COLUMNS)
    return load_imputation(saved.imputation, encoding)


def _load_regression(saved: schema.Regression, encoding: Encoding) -> RegressionModel:
    if (svr := saved.svr) is not msgspec.UNSET:
        vectors = None if svr.vectors is None else _load_vectors(svr.vectors, encoding.width)
        kernel = None if svr.kernel is None else _load_kernel(svr.kernel)
        return load_svr(svr, saved.weights, encoding, kernel, vectors)
    _require(saved.glm is not msgspec.UNSET or encoding.columns[encoding.target.column].role == "number")
    weights = _vector(saved.weights, encoding.width)
    coefficients: Number = weights
    if saved.weights_low is not None:
        coefficients = DoubleDouble(weights, _vector(saved.weights_low, encoding.width))
    uncertainty = None
    if saved.uncertainty is not None:
        root = saved.uncertainty.covariance_root
        uncertainty = Uncertainty(
            covariance_root=_matrix(root, height=encoding.width, width=len(root[0])),
            residual_sd=saved.uncertainty.residual_sd,
            t_quantile=saved.uncertainty.t_quantile,
            confidence=saved.uncertainty.confidence,
        )
    null_space = None
    if saved.null_space is not None:
        directions = _matrix(saved.null_space.directions, encoding.width, len(saved.null_space.tolerances))
        null_space = NullSpace(directions, np.array(saved.null_space.tolerances))
    if saved.effects is not msgspec.UNSET:
        effects = _load_effects(saved.effects, encoding, null_space)
        encoding = replace(encoding, absorbed=tuple(effects))
        return AbsorbedModel(encoding, coefficients, None, saved.weights_column, null_space, effects=effects)
    _require(encoding.levels.keys() <= set(encoding.categories))  # any other column's levels need their effects
    model = RegressionModel(encoding, coefficients, uncertainty, saved.weights_column, null_space)
    return model if saved.glm is msgspec.UNSET else load_glm(saved.glm, model)


def _load_effects(
    saved: dict[str, schema.Effect], encoding: Encoding, null_space: NullSpace | None
) -> dict[str, Effect]:
    _require(bool(saved) and saved.keys() <= encoding.columns.keys() - {encoding.target.column})
    _require(encoding.levels.keys() <= {*encoding.categories, *saved})
    relations = 1 + (len(null_space.tolerances) if null_space else 0)
    effects = {}
    for name, effect in saved.items():
        levels = len(encoding.levels[name])
        effects[name] = Effect(_vector(effect.values, levels), _matrix(effect.relations, relations, levels).T)
    return effects


def _load_svm(saved: schema.Svm, encoding: Encoding) -> SvmModel:
    class_count = len(saved.classes)
    _require(encoding.columns[encoding.target.column].role in ("category", "category with blank", "numbered label"))
    _require(len(saved.machines) == math.comb(class_count, 2))
    _require(all(index < class_count for index in saved.class_of_label.values()))
    _require(all(max(machine.classes) < class_count for machine in saved.machines))
    _require((saved.kernel is None) == (saved.vectors is None))

    kernel = None if saved.kernel is None else _load_kernel(saved.kernel)
    vectors = None if saved.vectors is None else _load_vectors(saved.vectors, encoding.width)
    height = encoding.width if vectors is None else len(vectors)
    coefficients = np.zeros((height, len(saved.machines)))
    for column, machine in enumerate(saved.machines):
        _require(max(machine.places, default=-1) < height)
        coefficients[machine.places, column] = _vector(machine.coefficients, len(machine.places))
    classifier = Classifier(
        class_count=class_count,
        pairs=[machine.classes for machine in saved.machines],
        scaling=Scaling(_vector(saved.centre, encoding.width), _vector(saved.factors, encoding.width)),
        intercepts=np.array([machine.intercept for machine in saved.machines]),
        coefficients=coefficients,
        kernel=kernel,
        vectors=vectors,
    )
    return SvmModel(encoding, saved.classes, saved.class_of_label, classifier, _load_sigmoids(saved))


def _load_sigmoids(saved: schema.Svm) -> Sigmoids | None:
    if saved.sigmoids is msgspec.UNSET:
        return None
    pairs = [machine.classes for machine in saved.machines]
    _require(pairs == list(combinations(range(len(saved.classes)), 2)) and len(saved.sigmoids) == len(pairs))
    slopes, intercepts = np.array(saved.sigmoids).T
    return Sigmoids(len(saved.classes), pairs, slopes, intercepts)


def _load_kernel(saved: schema.Kernel) -> Kernel:
    return Kernel(name=saved.name, gamma=saved.gamma, degree=saved.degree, coef0=saved.coef0)


def _load_vectors(saved: schema.Vectors, width: int) -> Matrix:
    count = len(saved.dense)
    dense_columns = np.array(saved.dense_columns, np.intp)
    sparse_columns = np.setdiff1d(np.arange(width), dense_columns)
    _require(len(dense_columns) + len(sparse_columns) == width)  # so none is repeated or out of range
    sparse = None
    if len(sparse_columns):
        if saved.sparse is None:
            raise ValueError
        parts = (np.array(saved.sparse.values), saved.sparse.places, saved.sparse.bounds)
        sparse = csr(parts, shape=(count, len(sparse_columns)))
        sparse.check_format()
    dense = _matrix(saved.dense, height=count, width=len(dense_columns))
    return Matrix(dense, dense_columns, sparse, sparse_columns)
