"""The `serving` section: what `clickrank serve` accepts, protects, logs and compares."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from clickrank.config.duration import Duration
from clickrank.schema.section import Section


class RequestLogConfig(Section):
    """The log of scored requests, which `join` labels and `status` compares with the training rows."""

    path: str | None = Field(None, min_length=1)
    """The folder for the log of scored requests, local or in a bucket. Without it nothing is logged."""
    sample: float = Field(1, gt=0, le=1)
    """Share of the requests to log. A request is logged whole or not at all."""
    exclude: tuple[str, ...] = ()
    """Columns to leave out."""
    keys: tuple[str, ...] = ()
    """Names beyond `data.columns` that a request may hold, for `join` to match clicks by."""
    keep: Duration | None = "30d"
    """The server removes older hours. `null` keeps them all."""
    flush_seconds: float = Field(60, gt=0)
    """Longest time that a row waits in memory, which is what a kill can lose."""
    max_bytes: int = Field(64 << 20, ge=1)
    """Most bytes of rows that wait in each worker. Further rows are dropped and counted."""


class SecondVersionConfig(Section):
    """A release that runs beside the live one, as a shadow or in an A/B test."""

    version: Annotated[int, Field(ge=1)] | Literal["previous"] | None = None
    """`previous` follows the ledger: it is the release that was live before the live one."""
    share: float = Field(0, ge=0, le=1)
    """Share of the values of `key` that it answers. At 0 it runs in shadow: it scores, and never answers."""
    key: str | None = None
    """The column, such as the user's id, whose value decides which version answers."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.share and not (self.key and self.version):
            raise ValueError("a share needs a version, and a key such as the user's column")
        return self


class FeedbackConfig(Section):
    """How `:feedback` becomes live counts."""

    journal: str | None = None
    """A `redis://` or `rediss://` URL that machines share, or a local folder's full path."""
    password_secret: str | None = Field(
        None, pattern=r"^projects/[\w.:-]+/secrets/[\w-]+(/versions/[\w-]+)?$"
    )
    """Redis's password in Google Secret Manager, for a server that cannot have `CLICKRANK_REDIS_PASSWORD`."""
    max_bytes: int = Field(512 << 20, ge=1 << 20)
    """Most bytes of counts and recent requests in each worker, and of the journal."""
    clock: Literal["wall", "requests"] = "wall"
    """With `requests`, now is the latest time that a request or an event has carried. For replaying a log."""

    @model_validator(mode="after")
    def _journal_is_usable(self) -> Self:
        if re.search(r"://[^/@]*:.*@|[?&]password=", self.journal or ""):
            raise ValueError(
                "journal would be stored with its password. Put that in CLICKRANK_REDIS_PASSWORD"
            )
        if self.journal and not re.fullmatch(
            r"/.*|rediss?://(\[.+]|[^:/?]+)(:\d{1,5})?([/?].*)?", self.journal
        ):
            raise ValueError(
                "journal must be a URL such as redis://HOST:6379/0, or a local folder's full path"
            )
        return self


class ServingConfig(Section):
    """What `clickrank serve` accepts, protects, logs and compares."""

    workers: int = Field(1, ge=1, le=256)
    """Server processes that share the ports. Each holds its own copy of the model."""
    max_body_bytes: int = Field(8 << 20, ge=1, lt=1 << 31)
    """Largest request, after decompression."""
    max_rows: int = Field(10_000, ge=1)
    """Most rows in one request."""
    max_requests: int = Field(256, ge=1, lt=1 << 31)
    """Most requests in progress on each protocol. One more is refused at once."""
    max_connections: int = Field(10_000, ge=1, lt=1 << 31)
    """Most open connections on each protocol."""
    max_queued_rows: int = Field(50_000, ge=1)
    """While this many rows wait for the model, new requests are refused at once."""
    batch_rows: int = Field(2048, ge=1)
    """Waiting requests are scored together, up to this many rows. None waits for a batch to fill."""
    read_seconds: float = Field(30, gt=0)
    """Longest wait for a handshake, for a request's headers, and for its body."""
    answer_seconds: float = Field(60, gt=0)
    """Longest wait for the model, the queue included."""
    write_seconds: float = Field(30, gt=0)
    """Longest wait for a client to take its answer."""
    idle_seconds: float = Field(3630, gt=0)
    """Longest wait for a connection's next request. Keep it above your load balancer's."""
    poll_seconds: float = Field(1, gt=0)
    """How often the ledger is read for a release or a rollback."""
    stop_seconds: float = Field(20, gt=0)
    """After SIGTERM or Ctrl-C, requests in progress have this long to finish."""
    ignored_columns: tuple[str, ...] = ()
    """Names that a request may hold to no effect, besides those that any release's `data.columns` had."""
    token_file: str | None = None
    """A file with the bearer token that clients must send. `CLICKRANK_TOKEN` can hold it instead."""
    tls_certificate: str | None = None
    """A PEM file with the certificate chain. With it, both ports take TLS only."""
    tls_key: str | None = None
    """A PEM file with the certificate's private key, which has no passphrase."""
    request_log: RequestLogConfig = RequestLogConfig()
    """The log of scored requests."""
    feedback: FeedbackConfig = FeedbackConfig()
    """How `:feedback` becomes live counts."""
    second: SecondVersionConfig = SecondVersionConfig()
    """A release that runs beside the live one, as a shadow or in an A/B test."""

    @model_validator(mode="after")
    def _tls_is_complete(self) -> Self:
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("TLS needs both tls_certificate and tls_key")
        return self
