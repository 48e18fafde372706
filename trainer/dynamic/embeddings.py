"""The public name of the dynamic tables."""

from trainer.embeddings.dynamic.embeddings import DynamicEmbeddings

__all__ = ["DynamicEmbeddings"]
