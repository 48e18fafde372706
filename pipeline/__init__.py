"""The DAG, and the runners that execute it locally and on Vertex AI."""

import clickrank  # noqa: F401  (selects Keras 2 before TensorFlow loads)
