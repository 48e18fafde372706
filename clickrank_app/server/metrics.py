"""What the server counts, for Prometheus."""

import functools
import os
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""Where workers keep their figures for each other. The client library reads it as it is imported."""
Outcome = Literal["counted", "repeated", "late", "unknown", "ambiguous", "malformed", "unused"]
"""Every event of `:feedback` has exactly one."""

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_ROWS = (1, 4, 16, 64, 256, 1024, 4096, 16384)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        counter = functools.partial(Counter, namespace="clickrank", registry=registry)
        histogram = functools.partial(Histogram, namespace="clickrank", registry=registry)
        gauge = functools.partial(Gauge, namespace="clickrank", registry=registry)
        share = functools.partial(gauge, multiprocess_mode="livemostrecent")

        self._requests = counter("requests", "Predict requests, by status.", ["protocol", "code"])
        self._seconds = histogram("request_seconds", "Time to answer.", ["protocol"], buckets=_SECONDS)
        self.batch_rows = histogram("batch_rows", "Rows in each call of the model.", buckets=_ROWS)
        self.queued_rows = gauge("queued_rows", "Rows that wait for the model.", multiprocess_mode="livesum")
        self.version = gauge("model_version", "The version that is serving.", multiprocess_mode="livemin")
        self.second_version = gauge("second_version", "The version beside it.", multiprocess_mode="livemin")
        self.load_failures = counter("load_failures", "Failed attempts to load a release.")
        self.closed_connections = counter("closed_connections", "REST connections past a limit.", ["stage"])

        self.logged_rows = counter("logged_rows", "Rows written to the request log.")
        self.dropped_rows = counter("log_dropped_rows", "Rows that the request log lost.", ["reason"])
        for reason in ("full", "write_failed", "examples"):
            self.dropped_rows.labels(reason)  # Prometheus sees no rise in a series that starts above zero.
        self.shadow_skipped_rows = counter("shadow_skipped_rows", "Rows that the shadow did not score.")

        self.feedback_events = counter("feedback_events", "Events, by what became of them.", ["outcome"])
        for outcome in get_args(Outcome):
            self.feedback_events.labels(outcome)
        worst = functools.partial(gauge, multiprocess_mode="livemax")
        self.live_counts = gauge(
            "live_counts", "1 while live counts are in force.", multiprocess_mode="livemin"
        )
        self.live_fallback = worst("live_fallback", "1 for the reason why they are not.", ["reason"])
        self.live_skew = worst("live_skew", "1 while they differ from training's.")
        self.live_bytes = worst("live_bytes", "Of counts and recent requests, in a worker.")
        self.journal_failures = counter("journal_failures", "Failed attempts to write or read the journal.")
        self.journal_dropped = counter("journal_dropped", "Requests and feedback calls that it never got.")

        self.sampled_requests = share("sampled_requests", "Recent requests behind the shares.")
        self.missing_share = share("missing_share", "Of a column's recent values.", ["column"])
        self.unknown_share = share("unknown_share", "Of a column's recent tokens.", ["column"])
        self.score_share = share("score_share", "Of recent scores, up to a bound.", ["role", "le"])
        self.mean_score = share("mean_score", "Of recent rows.", ["role"])
        self.training_missing_share = share("training_missing_share", "The same in training.", ["column"])
        self.training_unknown_share = share("training_unknown_share", "The same in training.", ["column"])
        self.training_turns_over = share("training_turns_over", "1 if new values were normal.", ["column"])
        self.training_score_share = share("training_score_share", "The same in training.", ["role", "le"])
        self.training_mean_score = share("training_mean_score", "The same in training.", ["role"])

    def answered(self, protocol: str, code: str, seconds: float) -> None:
        self._requests.labels(protocol, code).inc()
        self._seconds.labels(protocol).observe(seconds)

    def exposition(self) -> bytes:
        """Prometheus's text format. Among several workers, any one gives the figures of all."""
        if SHARED_FOLDER_VARIABLE not in os.environ:
            return generate_latest(self.registry)
        shared = CollectorRegistry()
        MultiProcessCollector(shared)
        return generate_latest(shared)
