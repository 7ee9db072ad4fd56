"""Runs passes. It knows nothing of tables or fits."""
