"""The user's own functions. Their source is read into the config as text, and run from there."""
