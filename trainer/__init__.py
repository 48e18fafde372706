"""The ranking model and its training. Runs without TFX."""

import clickrank  # noqa: F401  (selects Keras 2 before TensorFlow loads)
