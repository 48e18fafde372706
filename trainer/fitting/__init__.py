"""Fits a model to transformed rows: input, steps, checkpoints and warm start."""
