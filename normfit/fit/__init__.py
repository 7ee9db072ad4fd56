"""The fits and predictions: the only place that orders passes over the rows."""
