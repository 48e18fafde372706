"""Generates click logs from a profile or a schema, with clicks from a planted model."""

from clickrank_app.synth.logs import Written, write_logs

__all__ = ["Written", "write_logs"]
