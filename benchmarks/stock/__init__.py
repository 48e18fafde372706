"""The baseline: TFX's own components with a TFRS model, given no work that clickrank skips.

It has clickrank's rows, split, vocabulary limits, dense buckets, layers, optimizers, batch and steps. It lacks
what TFRS's layers and Keras's `fit` do not offer, and what costs little time: feature dropout, annealed rates,
and a separate loss for the linear part. So its AUC shows that it learns, and is no baseline for quality.
"""

import clickrank  # noqa: F401  (selects Keras 2 before TensorFlow loads)
