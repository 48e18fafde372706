"""The public name of the log generator."""

from clickrank_app.synth import write_logs

__all__ = ["write_logs"]
