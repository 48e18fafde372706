"""The networks, and the model that joins them to their tables."""
