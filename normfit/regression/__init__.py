"""Least squares: arrays in, plain values out."""
