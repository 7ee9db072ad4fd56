"""What a solver is allowed, and what it returns."""

from dataclasses import dataclass
from typing import Literal

from normfit.options import Progress, no_progress
from normfit.svm.certificate import Certificate

Method = Literal["coordinate_ascent", "interior_point"]


@dataclass(frozen=True)
class SolverSettings:
    max_sweeps: int = 1_000_000
    warm_start: bool = True  # whether the ascent may have a head start, and a fallback
    progress: Progress = no_progress
    # How many fits of this size the job makes, as over folds. Many small ones repay loading numba, where one would not.
    similar_fits: int = 1


@dataclass(frozen=True)
class Solution:
    certificate: Certificate
    sweeps: int
    warm_started: bool  # whether the ascent had a head start or a fallback
    method: Method  # which found the point
