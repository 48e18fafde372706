"""Counts over the rows of many periods, in pieces that Beam spreads over its workers."""
