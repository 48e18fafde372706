"""Batch scoring: a log in, a probability for each of its rows out."""
