"""Speed, memory and quality measurements. `make bench` runs them."""

import clickrank  # noqa: F401  (selects Keras 2 before TensorFlow loads)
