"""What both protocols share: the versions that serve, the queue before them, and what follows an answer."""

import dataclasses
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clickrank.config import Config
from clickrank.config.serving import ServingConfig
from clickrank.errors import ConfigError
from clickrank.logs.request_log import OWN_COLUMNS
from clickrank.schema.columns import Column
from clickrank.schema.signature import OUTPUT, RANKING_SCORE
from clickrank_app.server.access import Access
from clickrank_app.server.batcher import Batcher
from clickrank_app.server.catalogue import Catalogue
from clickrank_app.server.feedback.parsing import parse_events
from clickrank_app.server.feedback.traffic import LiveTraffic
from clickrank_app.server.lineup import UNREAD_KINDS, Lineup
from clickrank_app.server.log_writer import LogWriter
from clickrank_app.server.metrics import Metrics
from clickrank_app.server.model import DEFAULT_SIGNATURE, Model
from clickrank_app.server.refusals import BadRequest, NotFound, Unavailable, shown
from clickrank_app.server.request import Request, count_rows
from clickrank_app.server.served import Answered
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
    def __init__(self, config: Config, access: Access | None = None, *, has_ledger: bool = False) -> None:
        """Without a ledger there is no work folder, and `data.columns` may be no more than the default."""
        self.name = config.name
        self.limits = limits = config.serving
        self.access = access or Access()
        self.metrics = Metrics()
        self.batcher = Batcher(limits, self.metrics)
        self.monitor = SkewMonitor(self.metrics)
        self.rest_requests = 0
        """Predict requests in progress. gRPC counts its own."""
        self.stopping = False
        log = limits.request_log
        self.traffic = LiveTraffic(config, self.metrics, config.workdir if has_ledger else None)
        self.catalogue = Catalogue(config.data)
        # An input that the live model lacks, as after a rollback, is still logged for the next to train on.
        extra = [*config.data.logged_inputs, *config.data.labels] if has_ledger else []
        self._extra = [
            *extra,
            *config.data.of_kind(*UNREAD_KINDS),
            *(Column(name=k, kind="key") for k in log.keys),
        ]
        self._log = LogWriter(log.path, log, self.metrics) if log.path else None
        self._shadow = Shadow(self._record, self.metrics) if limits.second.version else None
        self._lineup: Lineup | None = None

    def swap(self, live: Model, second: Model | None = None, *, ignored: Sequence[str] = ()) -> None:
        """Requests that are already parsed finish on the versions that they began with."""
        ignored = [*ignored, *self.limits.ignored_columns]
        lineup = Lineup(live, second, self.limits.second, self._extra, ignored)
        if self._lineup is None:
            _check_names(self.limits, lineup)
            self.catalogue.poll()
        self.traffic.follow(lineup)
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
        is_parsed = request.signature == DEFAULT_SIGNATURE
        now = self.traffic.arrive(lineup.carried_time(request) if self.traffic.replaying else None)
        if is_parsed:
            request = lineup.with_candidate_count(lineup.with_time(request, now))
            request = self.catalogue.fill(request, lineup.inputs.columns)
            request = request._replace(counts=self.traffic.view())
        rows, unread = model.pack(request), lineup.unread(model, request)
        found = await self.batcher.score(model.signatures[request.signature].score, rows)
        outputs = dict(zip(model.outputs, found.reshape(len(rows), -1).T, strict=True))
        scores = outputs[OUTPUT]
        best = None
        if request.top_k:  # Rows for which the formula gives no number tie, and go by their probability.
            best = np.lexsort((-scores, -outputs.get(RANKING_SCORE, scores)))[: request.top_k]
        request_id = request.id
        if self.names_requests:
            request_id = request_id or lineup.group_of(unread) or secrets.token_hex(12)
        versions = model.version, lineup.live.version, lineup.second.version if lineup.second else None
        rows = rows if rows.live is None else dataclasses.replace(rows, live=None)  # Queues need not hold it.
        served = Answered(request_id, now, *versions, rows, unread, scores, best, cluster)
        if is_parsed and self.traffic.is_counting:
            self.traffic.add(served)
        if not is_parsed:
            if self._log:
                self.metrics.dropped_rows.labels("examples").inc(len(rows))
        elif self._shadow and (shadow := lineup.shadow_of(model)):
            self._shadow.add(shadow, request, served)
        else:
            self._record(served)
        outputs = outputs if best is None else {name: values[best] for name, values in outputs.items()}
        return Answer(model.version, outputs, best, request_id)

    @property
    def names_requests(self) -> bool:
        """Whether a request needs an id, for its clicks to name it by."""
        return bool(self._log) or self.traffic.is_counting

    def take_feedback(self, lineup: Lineup, events: list[Any]) -> int:
        """Takes the good events, and gives their number. Then it refuses the call if any is malformed."""
        if events:
            count_rows({"events": len(events)}, self.limits.max_rows)
        parsed, faults = parse_events(events, lineup, self.traffic.now(), timed=self.traffic.replaying)
        for alike in parsed:
            if self._log:
                self._log.add(alike)
            if self.traffic.is_counting:
                self.traffic.add(alike)
        taken = len(events) - len(faults)
        self.metrics.feedback_events.labels("unused").inc(0 if self.traffic.is_counting else taken)
        if faults:
            self.metrics.feedback_events.labels("malformed").inc(len(faults))
            raise BadRequest(
                f"{faults[0]} Of {len(events)} events, {taken} were taken. A resend does no harm."
            )
        return taken

    def status(self, models: Sequence[Model]) -> dict[str, object]:
        """TensorFlow Serving's GetModelStatusResponse, in its JSON form."""
        state = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
        return {"model_version_status": [{"version": str(model.version), **state} for model in models]}

    def close(self) -> None:
        """Finishes the shadow's work and the request log. Call it once no request is in progress."""
        self.batcher.close()
        self.traffic.sync()
        for part in (self._shadow, self._log):
            if part:
                part.close(self.limits.stop_seconds)

    def _record(self, served: Answered) -> None:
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
