"""The baseline: TFX's own components with a TFRS model, given no work that clickrank skips.

It has clickrank's rows, split, vocabulary limits, dense buckets, layers, optimizers, batch and steps. It goes
without what TFRS's layers and Keras's `fit` do not offer: feature dropout, annealed rates, and a separate
loss for the linear part. So its AUC shows that it learns, and is no baseline for quality.
"""
