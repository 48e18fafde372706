"""The six steps of a run, as plain functions. `clickrank_steps.run` shows the whole of it."""
