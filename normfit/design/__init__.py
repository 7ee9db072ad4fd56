"""From a table's columns to the columns of a model."""
