"""Arithmetic shared by the solvers. Knows nothing of files."""
