"""The public name of `trainer.embeddings.dynamic`."""
