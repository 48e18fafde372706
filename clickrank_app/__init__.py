"""The command line, batch scoring and the server."""

import clickrank  # noqa: F401  (selects Keras 2 before TensorFlow loads)
