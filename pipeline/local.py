"""The public way to run the pipeline from Python."""

from pipeline.runners.local.run import run

__all__ = ["run"]
