"""What both protocols share: the versions that serve, the queue before them, and what follows an answer."""

import secrets
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clickrank.config.serving import ServingConfig
from clickrank.errors import ConfigError
from clickrank.logs.request_log import OWN_COLUMNS
from clickrank.schema.columns import Column
from clickrank.schema.signature import OUTPUT, RANKING_SCORE
from clickrank_app.server.access import Access
from clickrank_app.server.batcher import Batcher
from clickrank_app.server.lineup import Lineup
from clickrank_app.server.log_writer import LogWriter
from clickrank_app.server.metrics import Metrics
from clickrank_app.server.model import DEFAULT_SIGNATURE, Model
from clickrank_app.server.refusals import NotFound, Unavailable, shown
from clickrank_app.server.request import Request
from clickrank_app.server.served import Served
from clickrank_app.server.shadow import Shadow
from clickrank_app.server.skew_monitor import SkewMonitor
from clickrank_app.server.values import holds_one_value


class Answer(NamedTuple):
    version: int
    outputs: dict[str, np.ndarray]
    """By name: of every row in the request's order or, with `top_k`, of the best rows, best first."""
    indices: np.ndarray | None
    """With `top_k`: the place of each of those rows in the request."""
    request_id: str | None


class Service:
    """`extra` are the columns that a request may hold though no model reads them, such as keys."""

    def __init__(
        self, name: str, limits: ServingConfig, extra: Sequence[Column] = (), access: Access | None = None
    ) -> None:
        self.name = name
        self.limits = limits
        self.access = access or Access()
        self.metrics = Metrics()
        self.batcher = Batcher(limits, self.metrics)
        self.monitor = SkewMonitor(self.metrics)
        self.rest_requests = 0
        """Predict requests in progress. gRPC counts its own."""
        self.stopping = False
        log = limits.request_log
        self._extra = [*extra, *(Column(name=key, kind="key") for key in log.keys)]
        self._log = LogWriter(log.path, log, self.metrics) if log.path else None
        self._shadow = Shadow(self._record, self.metrics) if limits.second.version else None
        self._lineup: Lineup | None = None

    def swap(self, live: Model, second: Model | None = None, *, ignored: Sequence[str] = ()) -> None:
        """Requests that are already parsed finish on the versions that they began with."""
        ignored = [*ignored, *self.limits.ignored_columns, *live.figures.log_columns]
        lineup = Lineup(live, second, self.limits.second, self._extra, ignored)
        if self._lineup is None:
            _check_names(self.limits, lineup)
        self.monitor.follow(lineup)
        self._lineup = lineup
        self.metrics.version.set(live.version)
        self.metrics.second_version.set(second.version if second else 0)

    def lineup(self, name: str | None = None) -> Lineup:
        """The serving versions, provided that they are of the model that a client names."""
        if name not in (None, self.name):
            raise NotFound(f"There is no model {shown(name)} here. This server has {self.name!r}.")
        if self._lineup is None:
            raise Unavailable("The model is still loading.")
        return self._lineup

    async def answer(self, lineup: Lineup, request: Request, pinned: Model | None = None) -> Answer:
        """Scores a request with the version that the client has pinned, or else the one that is due."""
        model, cluster = (pinned, None) if pinned else lineup.choose(request)
        request = lineup.with_time(request)
        signature = model.signatures[request.signature]
        rows, unread = signature.pack(request.values, request.rows), lineup.unread(model, request)
        found = await self.batcher.score(signature.score, rows)
        outputs = dict(zip(model.outputs, found.reshape(len(rows), -1).T, strict=True))
        scores = outputs[OUTPUT]
        best = None
        if request.top_k:  # Rows for which the formula gives no number tie, and go by their probability.
            best = np.lexsort((-scores, -outputs.get(RANKING_SCORE, scores)))[: request.top_k]
        request_id = request.id or (secrets.token_hex(12) if self._log else None)
        versions = model.version, lineup.live.version, lineup.second.version if lineup.second else None
        served = Served(
            request_id, time.time_ns() // 1_000_000, *versions, rows, unread, scores, best, cluster
        )
        if request.signature != DEFAULT_SIGNATURE:
            if self._log:
                self.metrics.dropped_rows.labels("examples").inc(len(rows))
        elif self._shadow and (shadow := lineup.shadow_of(model)):
            self._shadow.add(shadow, request, served)
        else:
            self._record(served)
        outputs = outputs if best is None else {name: values[best] for name, values in outputs.items()}
        return Answer(model.version, outputs, best, request_id)

    def status(self, models: Sequence[Model]) -> dict[str, object]:
        """TensorFlow Serving's GetModelStatusResponse, in its JSON form."""
        state = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
        return {"model_version_status": [{"version": str(model.version), **state} for model in models]}

    def close(self) -> None:
        """Finishes the shadow's work and the request log. Call it once no request is in progress."""
        self.batcher.close()
        for part in (self._shadow, self._log):
            if part:
                part.close(self.limits.stop_seconds)

    def _record(self, served: Served) -> None:
        self.monitor.add(served)
        if self._log:
            self._log.add(served)


def _check_names(limits: ServingConfig, lineup: Lineup) -> None:
    """A misspelt name would log a private column, or send nobody to the second version, without a word."""
    columns = lineup.inputs.columns
    single = [name for name, column in columns.items() if holds_one_value(column) and column.kind != "dense"]
    for key, names, known in (
        ("request_log.exclude", limits.request_log.exclude, list(lineup.inputs.meanings)),
        ("second.key", [limits.second.key] if limits.second.key else [], single),
    ):
        if unknown := [name for name in names if name not in known]:
            raise ConfigError(f"serving.{key}: {unknown[0]!r} is not one of: {', '.join(known[:60])}.")
    if limits.request_log.path and (taken := [name for name in OWN_COLUMNS.names if name in columns]):
        raise ConfigError(f"The request log has a column {taken[0]!r} of its own. Rename it in data.columns.")
