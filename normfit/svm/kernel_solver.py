"""One two-class fit with a kernel."""

from normfit.svm.linear_solver import solve_linear as solve_kernel

__all__ = ["solve_kernel"]
