"""Judges a change of recipe against the live one, in a scratch work folder, and keeps the results."""
