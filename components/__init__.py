"""The pipeline's steps as TFX components."""

import clickrank  # noqa: F401  (selects Keras 2 before TensorFlow loads)
