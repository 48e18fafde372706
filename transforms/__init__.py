"""Raw columns to model inputs: vocabularies, hashing, dense scaling and the graph that applies them."""

import clickrank  # noqa: F401  (selects Keras 2 before TensorFlow loads)
