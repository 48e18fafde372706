"""The `serving` section: limits and batching of `clickrank serve`."""

from pydantic import Field

from clickrank.schema.section import Section


class ServingConfig(Section):
    """Limits and batching of `clickrank serve`."""

    max_body_bytes: int = Field(8 << 20, ge=1, lt=1 << 31)
    """Largest request, after decompression."""
    max_rows: int = Field(10_000, ge=1)
    """Most rows in one request."""
    max_requests: int = Field(256, ge=1, lt=1 << 31)
    """Most requests in progress on each protocol. One more is refused at once."""
    max_queued_rows: int = Field(50_000, ge=1)
    """While this many rows wait for the model, new requests are refused at once."""
    batch_rows: int = Field(2048, ge=1)
    """Waiting requests are scored together, up to this many rows. None waits for a batch to fill."""
    read_seconds: float = Field(30, gt=0)
    """Longest wait for the body of a REST request."""
    poll_seconds: float = Field(1, gt=0)
    """How often the ledger is read for a release or a rollback."""
    stop_seconds: float = Field(20, gt=0)
    """After SIGTERM or Ctrl-C, requests in progress have this long to finish."""
