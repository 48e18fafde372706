"""Replays scheduled runs over past periods, through the real pipeline."""
