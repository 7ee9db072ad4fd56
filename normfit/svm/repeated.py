"""The kernel among rows that repeat, as regression's do. Each value is computed once for all copies of its rows."""

from dataclasses import dataclass

import numpy as np

from normfit.numerics.arrays import Floats, Ints
from normfit.svm.kernels import KernelMatrix


@dataclass(frozen=True)
class RepeatedKernelMatrix:
    distinct: KernelMatrix
    origins: Ints  # each row's place among the distinct ones

    def principal(self, rows: Ints) -> "RepeatedKernelMatrix | KernelMatrix":
        kept, origins = np.unique(self.origins[rows], return_inverse=True)
        if len(kept) == len(rows):
            return self.distinct.principal(self.origins[rows])
        return RepeatedKernelMatrix(self.distinct.principal(kept), origins)

    def toarray(self) -> Floats:
        return self.distinct.toarray().take(self.origins, axis=1).take(self.origins, axis=0)

    def product(self, columns: Ints, coefficients: Floats, allowed_error: float = 0.0) -> Floats:
        distinct_columns, places = np.unique(self.origins[columns], return_inverse=True)
        summed = np.bincount(places, coefficients).astype(float)
        return self.distinct.product(distinct_columns, summed, allowed_error)[self.origins]
