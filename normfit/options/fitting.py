"""The options that the commands share, and those of predict."""

from dataclasses import dataclass, field
from typing import Annotated

from normfit import limits
from normfit.errors import require_usage
from normfit.options.declare import (
    Flag,
    Names,
    Progress,
    as_number,
    as_whole,
    no_progress,
    require_choice,
    store,
)
from normfit.options.reading import ReadOptions

COLUMNS = "Columns"
MODEL = "Model"
ERRORS = "Standard errors"
KERNEL = "Kernel"
SOLVER = "Solver"
ANALYSIS = "Analysis"
VALIDATION = "Validation"
OUTPUT = "Output"
RUNNING = "Where it runs"

_AUTO_FOLDS = 5

Column = str | int | None


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    read: ReadOptions | None = None
    progress: Progress = field(default=no_progress, compare=False)
    threads: Annotated[
        int | None,
        Flag("--threads", "N", RUNNING, "Default: the cores that the process may use.", is_number=True),
    ] = None

    def __post_init__(self) -> None:
        require_usage(isinstance(self.read, ReadOptions | None), "read takes a ReadOptions.")
        if self.threads is not None:
            store(self, "threads", as_whole(self.threads, "--threads", 1, limits.THREADS))

    @property
    def reading(self) -> ReadOptions:
        return self.read or ReadOptions()


@dataclass(frozen=True, kw_only=True)
class PredictOptions(JobOptions):
    keep: Annotated[
        Names | None, Flag("--keep", "COLS|all", OUTPUT, "Input columns to copy to the output.", is_list=True)
    ] = None
    threshold: Annotated[
        float | None,
        Flag("--threshold", "P", OUTPUT, "Predict the positive class from this probability up.", is_number=True),
    ] = None
    interval: Annotated[bool, Flag("--interval", "", OUTPUT, "Add a prediction interval, at the fit's confidence.")] = (
        False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None:
            threshold = as_number(self.threshold, "--threshold")
            require_usage(0 < threshold < 1, "--threshold takes a probability between 0 and 1, such as 0.3.")
            store(self, "threshold", threshold)


@dataclass(frozen=True, kw_only=True)
class FitOptions(JobOptions):
    target: Annotated[Column, Flag("--target -y", "COL", COLUMNS, "Name or position. Default: the last column.")] = None
    features: Annotated[
        Names | None,
        Flag("--features -x", "TERMS", COLUMNS, "Such as a,log(b),c^2,a:b. Default: all other columns.", is_list=True),
    ] = None
    ignore: Annotated[Names | None, Flag("--ignore", "COLS", COLUMNS, "Columns to leave out.", is_list=True)] = None
    categorical: Annotated[
        Names | None, Flag("--categorical", "COLS", COLUMNS, "Read these columns as categories.", is_list=True)
    ] = None
    where: Annotated[
        str | None, Flag("--where", "EXPR", COLUMNS, "Fit only these rows, such as 'age >= 40 and sex == \"f\"'.")
    ] = None
    by: Annotated[Names | None, Flag("--by", "COLS", COLUMNS, "Fit each group of rows by itself.", is_list=True)] = None
    weights: Column = None
    impute: Annotated[bool, Flag("--impute", "", COLUMNS, "Keep rows with missing features, filled in.")] = False
    standardize: Annotated[
        bool, Flag("--standardize", "", MODEL, "Fit on columns of mean 0 and SD 1. Weights stay in the file's units.")
    ] = False
    cv: Annotated[int | None, Flag("--cv", "K", VALIDATION, "Score held-out rows in K folds.", is_number=True)] = None
    cv_group: Annotated[Column, Flag("--cv-group", "COL", VALIDATION, "Keep each group in one fold.")] = None
    cv_time: Annotated[
        Column, Flag("--cv-time", "COL", VALIDATION, "Predict each part from those before it in this column.")
    ] = None
    metric: str | None = None
    seed: Annotated[int, Flag("--seed", "N", VALIDATION, "Seed of the folds. Default: 0.", is_number=True)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.searches and self.cv is None:
            store(self, "cv", _AUTO_FOLDS)
        store(self, "seed", as_whole(self.seed, "--seed", 0, 10**18))
        if self.cv is not None:
            store(self, "cv", as_whole(self.cv, "--cv", 2, 10**9))
        for flag, column in (("--cv-group", self.cv_group), ("--cv-time", self.cv_time)):
            require_usage(column is None or self.cv, f"{flag} says how to cut folds, so it needs --cv.")
        require_usage(self.cv_group is None or self.cv_time is None, "Choose one of --cv-group and --cv-time.")
        if self.metric is not None:
            require_usage(self.cv, "--metric chooses among held-out scores, so it needs --cv.")
            require_choice(self.metric, "--metric", self.known_metrics)

    @property
    def searches(self) -> bool:
        """Whether some option is `auto`."""
        return False

    @property
    def known_metrics(self) -> tuple[str, ...]:
        """The first is the default."""
        raise NotImplementedError
