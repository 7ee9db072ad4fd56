"""Fitted models: saving, prediction and validation."""
