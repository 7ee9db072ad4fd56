"""The saved model's JSON, declared once for writing and reading. docs/models.md says what each field means.

Fields are written in the order of their declaration. Rules that span several fields are in saved.py.
"""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from normfit import limits
from normfit.design.levels import Matching
from normfit.table.block import Role

FORMAT = "normfit model"
FORMAT_VERSION = 2
NO_RECORD = Raw()

_LARGEST = 1e300  # a fit stays below this, since its inputs are within limits.MAGNITUDE
_LARGEST_SQUARED = 1e150  # for a number that prediction squares

Number = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]
Index = Annotated[int, Meta(ge=0)]
Outcome = Annotated[int, Meta(ge=0, le=1)]


class Header(Struct):
    """What every version starts with."""

    format: str
    format_version: int


class Column(Struct):
    role: Role
    unit: str
    scaled: bool
    missing: tuple[str, ...]
    not_missing: tuple[str, ...]
    matching: Matching
    posix_years: bool
    held_as_text: bool = False


class Factor(Struct):
    column: str
    kind: Literal["number", "log", "level", "sparse"]
    power: Annotated[int, Meta(ge=1, le=limits.POWER)]


class Term(Struct):
    factors: list[Factor]
    contrasts: list[str]


class Imputation(Struct):
    means: dict[str, Number]
    shares: dict[str, dict[str, Annotated[float, Meta(gt=0, le=1)]]]


class Encoding(Struct, kw_only=True, omit_defaults=True):
    file_columns: tuple[str, ...]
    has_header: bool
    columns: dict[str, Column]
    missing: tuple[str, ...]
    target: Factor
    terms: list[Term]
    centres: dict[str, Number]
    levels: dict[str, tuple[str, ...]]
    baselines: dict[str, str]
    sparse_indices: tuple[Annotated[int, Meta(ge=0, le=limits.DESIGN_COLUMNS)], ...]
    decimal_commas: bool
    derived: tuple[str, ...] = ()
    offset: Factor | None = None
    subtracts_offset: bool = False
    imputation: Imputation | None = None


class Uncertainty(Struct, kw_only=True):
    covariance_root: list[list[Number]]
    residual_sd: Annotated[float, Meta(ge=0, le=_LARGEST_SQUARED)]
    t_quantile: Number
    confidence: Annotated[float, Meta(ge=0, le=1)]


class NullSpace(Struct, kw_only=True):
    directions: list[list[Number]]
    tolerances: list[Number]


class Glm(Struct, kw_only=True):
    family: Literal["binomial", "poisson"]
    classes: tuple[str, ...]
    class_of_label: dict[str, Outcome]
    pure_levels: list[tuple[str, str, Outcome, Index]]


class Effect(Struct, kw_only=True):
    values: list[Number]
    relations: list[list[Number]]


class Regression(Struct, kw_only=True):
    weights: list[Number]
    weights_low: list[Number] | None
    weights_column: str | None
    uncertainty: Uncertainty | None
    null_space: NullSpace | None = None
    glm: Glm | UnsetType = UNSET  # written only for a family
    effects: dict[str, Effect] | UnsetType = UNSET
    svr: "Svr | UnsetType" = UNSET  # with it, `weights` are of the scaled columns, or of the vectors


class Kernel(Struct, kw_only=True):
    name: Literal["rbf", "poly"]
    gamma: Annotated[float, Meta(ge=0, le=_LARGEST)]
    degree: Annotated[int, Meta(ge=0, le=limits.POWER)]
    coef0: Number


class Machine(Struct, kw_only=True):
    classes: tuple[Index, Index]
    intercept: Number
    places: list[Index]
    coefficients: list[Number]


class SparseRows(Struct, kw_only=True):
    values: list[Number]
    places: list[Index]
    bounds: list[Index]


class Vectors(Struct, kw_only=True):
    dense_columns: list[Index]
    dense: list[list[Number]]
    sparse: SparseRows | None


class Svm(Struct, kw_only=True):
    classes: Annotated[tuple[str, ...], Meta(min_length=2)]
    class_of_label: dict[str, Index]
    centre: list[Number]
    factors: list[Number]
    kernel: Kernel | None
    machines: list[Machine]
    vectors: Vectors | None
    sigmoids: list[tuple[Annotated[float, Meta(ge=0, le=_LARGEST)], Number]] | UnsetType = UNSET  # slope, intercept


class Svr(Struct, kw_only=True):
    epsilon: Annotated[float, Meta(ge=0, le=_LARGEST)]
    intercept: Number
    centre: list[Number]
    factors: list[Number]
    kernel: Kernel | None
    vectors: Vectors | None


class Group(Struct, kw_only=True, omit_defaults=True):
    key: tuple[str, ...]
    encoding: Index
    regression: Regression | None = None
    svm: Svm | None = None


class Grouped(Struct, kw_only=True):
    by: Annotated[tuple[str, ...], Meta(min_length=1)]
    encodings: list[Encoding]  # most groups share one
    groups: Annotated[list[Group], Meta(min_length=1)]


class Document(Header, kw_only=True, omit_defaults=True):
    written_by: str
    encoding: Encoding
    kind: Literal["regression", "svm", "grouped"]  # which of the next three is present
    regression: Regression | None = None
    svm: Svm | None = None
    grouped: Grouped | None = None
    record: Raw = NO_RECORD  # left unparsed, since predict has no use for it
