"""Keras's optimizers, with the learning rates of one run."""
