"""What the server counts, for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_ROWS = (1, 4, 16, 64, 256, 1024, 4096, 16384)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "clickrank_requests", "Predict requests, by status.", ["protocol", "code"], registry=registry
        )
        self._seconds = Histogram(
            "clickrank_request_seconds", "Time to answer.", ["protocol"], buckets=_SECONDS, registry=registry
        )
        self.batch_rows = Histogram(
            "clickrank_batch_rows", "Rows in each call of the model.", buckets=_ROWS, registry=registry
        )
        self.queued_rows = Gauge("clickrank_queued_rows", "Rows that wait for the model.", registry=registry)
        self.version = Gauge("clickrank_model_version", "The version that is serving.", registry=registry)
        self.load_failures = Counter(
            "clickrank_load_failures", "Failed attempts to load the live release.", registry=registry
        )

    def answered(self, protocol: str, code: str, seconds: float) -> None:
        self._requests.labels(protocol, code).inc()
        self._seconds.labels(protocol).observe(seconds)
