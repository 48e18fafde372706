"""Config, the log reader, metrics, the gate and the release ledger. Imports no TensorFlow, Beam or TFX."""

import os

__version__ = "1.1.0"

# TensorFlow Recommenders refuses Keras 3, and TensorFlow reads this once, as it loads. Every other
# package of the project imports this one first.
os.environ["TF_USE_LEGACY_KERAS"] = "1"
