"""The age of the serving model and of its data, with their limits, for Prometheus."""

import math
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Gauge

from clickrank.config import Config
from clickrank.releases.ages import Ages, ages_of
from clickrank.releases.record import Release

_MEANINGS = {
    "model_age": "Since the serving model was first released.",
    "model_age_limit": "Above this age the model is stale.",
    "data_age": "Since the end of the last period that the serving model has learnt from.",
    "data_age_limit": "Above this age the data is stale.",
}


class AgeMetrics:
    def __init__(self, config: Config, registry: CollectorRegistry) -> None:
        self._config = config
        self._gauges = {
            name: Gauge(
                f"clickrank_{name}_seconds", meaning, registry=registry, multiprocess_mode="livemostrecent"
            )
            for name, meaning in _MEANINGS.items()
        }

    def update(self, release: Release | None) -> None:
        """A figure that does not apply is NaN, which fires no alert."""
        ages = ages_of(self._config, release, datetime.now(UTC)) if release else Ages()
        for name, gauge in self._gauges.items():
            hours = getattr(ages, f"{name}_hours")
            gauge.set(math.nan if hours is None else hours * 3600)
