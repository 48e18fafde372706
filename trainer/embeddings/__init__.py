"""Embedding tables: one interface, several back ends."""
