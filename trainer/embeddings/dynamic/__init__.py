"""Embedding tables that grow with the ids, on TensorFlow's own hash table."""
