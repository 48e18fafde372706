"""The baseline: TFX's own components with a TFRS model, given no work that clickrank skips.

It has clickrank's rows, split, vocabulary limits, dense buckets, layers, optimizers, batch and steps. It goes
without feature dropout, annealed rates and training metrics, and blends its two parts equally. So its AUC
shows that it learns, and is no baseline for quality.
"""
