"""Whether the rows that a model is asked to score look like the rows that it was trained on."""
