"""The Python API. It joins tables to solvers and returns results; the command line is a thin layer over it."""
