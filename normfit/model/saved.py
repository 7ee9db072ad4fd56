"""The saved model: one JSON format, described in docs/models.md. Every released version must keep opening."""

import math
from dataclasses import asdict
from typing import Any, get_args

import numpy as np
import orjson

from normfit import __version__, limits
from normfit.design.encoding import Column, Encoding
from normfit.design.terms import ALL_SPARSE_FEATURES, Factor
from normfit.errors import InputError
from normfit.model.models import Model, RegressionModel, SvmModel, Uncertainty
from normfit.numerics.arrays import Floats
from normfit.numerics.double_double import DoubleDouble, rounded
from normfit.numerics.matrix import Matrix, csr
from normfit.output import FilePath
from normfit.svm.kernels import Kernel
from normfit.svm.multiclass import Classifier
from normfit.svm.scaling import Scaling
from normfit.table.block import Role
from normfit.table.source import Source

FORMAT, FORMAT_VERSION = "normfit model", 1
Document = dict[str, Any]


def dump_model(model: Model) -> bytes:
    encoding = model.encoding
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"normfit {__version__}",
        "encoding": {
            "file_columns": encoding.file_columns,
            "has_header": encoding.has_header,
            "columns": {name: column._asdict() for name, column in encoding.columns.items()},
            "missing": model.missing,
            "target": encoding.target._asdict(),
            "terms": [
                {"factors": [factor._asdict() for factor in term], "contrasts": sorted(contrasts)}
                for term, contrasts in zip(encoding.terms, encoding.contrasts, strict=True)
            ],
            "centres": encoding.centres,
            "levels": encoding.levels,
            "baselines": encoding.baselines,
            "sparse_indices": encoding.sparse_indices,
            "decimal_commas": encoding.decimal_commas,
        },
    }
    if isinstance(model, RegressionModel):
        document["kind"], document["regression"] = "regression", _dump_regression(model)
    elif isinstance(model, SvmModel):
        document["kind"], document["svm"] = "svm", _dump_svm(model)
    return orjson.dumps(document, default=lambda array: array.tolist(), option=orjson.OPT_APPEND_NEWLINE)


def _dump_regression(model: RegressionModel) -> Document:
    return {
        "weights": rounded(model.coefficients),
        "weights_low": model.coefficients.low if isinstance(model.coefficients, DoubleDouble) else None,
        "weights_column": model.weights_column,
        "uncertainty": model.uncertainty and asdict(model.uncertainty),
    }


def _dump_svm(model: SvmModel) -> Document:
    classifier, vectors = model.classifier, model.classifier.vectors
    sparse = None if vectors is None else vectors.sparse
    machines = zip(classifier.pairs, classifier.intercepts, classifier.coefficients.T, strict=True)
    return {
        "classes": model.classes,
        "class_of_label": model.class_of_label,
        "centre": classifier.scaling.centre,
        "factors": classifier.scaling.factors,
        "kernel": classifier.kernel and asdict(classifier.kernel),
        "machines": [
            {
                "classes": pair,
                "intercept": intercept,
                "places": np.flatnonzero(shares),
                "coefficients": shares[shares != 0],
            }
            for pair, intercept, shares in machines
        ],
        "vectors": None
        if vectors is None
        else {
            "dense_columns": vectors.dense_columns,
            "dense": vectors.dense,
            "sparse": None
            if sparse is None
            else {"values": sparse.data, "places": sparse.indices, "bounds": sparse.indptr},
        },
    }


def load_model(path: FilePath) -> Model:
    """Open a model that `--save` or `save` wrote."""
    source = Source(path)
    with source.open() as stream:
        start = stream.read(64).removeprefix(b"\xef\xbb\xbf")
        content = start + stream.read() if start.lstrip().startswith(b"{") else b""
    damaged = InputError(f"{source.label} is a damaged model. Fit it again with --save.")
    try:
        document = orjson.loads(content)
    except orjson.JSONDecodeError:
        if FORMAT.encode() in start:
            raise damaged from None
        document = {}
    if document.get("format") != FORMAT:
        raise InputError(f"{source.label} is not a normfit model. The model comes first; --save MODEL.json writes one.")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{source.label} is a model of format version {version}, from a newer normfit. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade it."
        )
    try:
        _require(version == FORMAT_VERSION)
        encoding, missing = _load_encoding(document["encoding"]), _texts(document["encoding"]["missing"])
        load = {"regression": _load_regression, "svm": _load_svm}[document["kind"]]
        return load(document[document["kind"]], encoding, missing)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise damaged from None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _texts(items: Any) -> tuple[str, ...]:
    _require(isinstance(items, list) and all(isinstance(item, str) for item in items))
    return tuple(items)


def _number(value: Any) -> float:
    _require(type(value) in (int, float) and math.isfinite(value))
    return float(value)


def _array(values: Any, *shape: int) -> Floats:
    array = np.array(values, dtype=np.float64).reshape(shape)
    _require(np.isfinite(array).all())
    return array


def _places(values: Any, size: int) -> list[int]:
    _require(all(type(place) is int and 0 <= place < size for place in values))
    return list(values)


def _load_encoding(saved: Document) -> Encoding:
    encoding = Encoding(
        _texts(saved["file_columns"]),
        bool(saved["has_header"]),
        {name: Column(**column) for name, column in saved["columns"].items()},
        Factor(**saved["target"]),
        tuple(tuple(Factor(**factor) for factor in term["factors"]) for term in saved["terms"]),
        tuple(frozenset(_texts(term["contrasts"])) for term in saved["terms"]),
        {variable: _number(centre) for variable, centre in saved["centres"].items()},
        {name: _texts(levels) for name, levels in saved["levels"].items()},
        dict(saved["baselines"]),
        tuple(_places(saved["sparse_indices"], limits.DESIGN_COLUMNS + 1)),
        bool(saved["decimal_commas"]),
    )
    _require(all(role in get_args(Role) and isinstance(unit, str) for role, unit in encoding.columns.values()))
    _require(encoding.target.column in encoding.columns and encoding.target.is_numeric and encoding.target.power == 1)
    for factor in encoding.factors:
        role = encoding.columns[factor.column].role
        _require(role in ("number", "date") if factor.is_numeric else factor.kind == "level" and role.endswith("level"))
        _require(type(factor.power) is int and 1 <= factor.power <= limits.POWER)
    _require(all(f.kind != "sparse" or term == ALL_SPARSE_FEATURES for term in encoding.terms for f in term))
    _require(0 < encoding.width <= limits.DESIGN_COLUMNS)
    return encoding


def _load_regression(saved: Document, encoding: Encoding, missing: tuple[str, ...]) -> Model:
    _require(encoding.columns[encoding.target.column].role == "number")
    _require(isinstance(saved["weights_column"], str | None))
    high, low, spread = _array(saved["weights"], encoding.width), saved["weights_low"], saved["uncertainty"]
    uncertainty = None
    if spread is not None:
        numbers = (_number(spread[name]) for name in ("residual_sd", "t_quantile", "confidence"))
        uncertainty = Uncertainty(_array(spread["covariance_root"], encoding.width, -1), *numbers)
    weights = high if low is None else DoubleDouble(high, _array(low, encoding.width))
    return RegressionModel(encoding, missing, weights, uncertainty, saved["weights_column"])


def _load_vectors(saved: Document, width: int) -> Matrix:
    dense_columns, count, sparse = np.array(_places(saved["dense_columns"], width), np.intp), len(saved["dense"]), None
    sparse_columns = np.setdiff1d(np.arange(width), dense_columns)
    if len(sparse_columns):
        parts = saved["sparse"]
        sparse = csr(
            (_array(parts["values"], -1), parts["places"], parts["bounds"]), shape=(count, len(sparse_columns))
        )
        sparse.check_format()
    return Matrix(_array(saved["dense"], count, width - len(sparse_columns)), dense_columns, sparse, sparse_columns)


def _load_svm(saved: Document, encoding: Encoding, missing: tuple[str, ...]) -> Model:
    classes, machines, width = _texts(saved["classes"]), saved["machines"], encoding.width
    _require(encoding.columns[encoding.target.column].role.endswith(("label", "level")))
    _require(len(machines) == math.comb(len(classes), 2) > 0)
    _places(saved["class_of_label"].values(), len(classes))
    kernel = vectors = None
    if (parts := saved["kernel"]) is not None:
        _require(parts["name"] in ("rbf", "poly") and _places([parts["degree"]], limits.POWER + 1))
        kernel = Kernel(parts["name"], _number(parts["gamma"]), parts["degree"], _number(parts["coef0"]))
        vectors = _load_vectors(saved["vectors"], width)
    coefficients, pairs = np.zeros((width if vectors is None else len(vectors), len(machines))), []
    for column, machine in enumerate(machines):
        places = _places(machine["places"], len(coefficients))
        coefficients[places, column] = _array(machine["coefficients"], len(places))
        negative, positive = _places(machine["classes"], len(classes))
        pairs.append((negative, positive))
    scaling = Scaling(_array(saved["centre"], width), _array(saved["factors"], width))
    intercepts = np.array([_number(machine["intercept"]) for machine in machines])
    classifier = Classifier(len(classes), pairs, scaling, intercepts, coefficients, kernel, vectors)
    return SvmModel(encoding, missing, classes, dict(saved["class_of_label"]), classifier)
