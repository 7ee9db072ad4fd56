"""The Python API: fits, and results that can predict, save and plot. The commands call the same code."""
