"""The versions that serve together, and which of them answers a request."""

import hashlib
import time
from collections.abc import Iterable, Sequence

from clickrank.config.serving import SecondVersionConfig
from clickrank.schema.columns import CANDIDATE_COUNT, Column, Kind
from clickrank_app.server.model import DEFAULT_SIGNATURE, EXAMPLES_SIGNATURE, Model
from clickrank_app.server.names import InputNames
from clickrank_app.server.packing import EXAMPLES, Packer
from clickrank_app.server.refusals import BadRequest, NotFound, shown
from clickrank_app.server.request import Request
from clickrank_app.server.rows import Rows
from clickrank_app.server.values import is_blank, milliseconds

UNREAD_KINDS: tuple[Kind, ...] = ("key", "group", "slice", "time", "position")
_CLUSTERS = 1 << 16
_EXAMPLES_NAMES = InputNames({EXAMPLES: Column(name=EXAMPLES, kind="categorical")})


def hashed_fraction(text: str, purpose: bytes) -> float:
    """A uniform number from 0 to 1 that is always the same for `text`."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8, person=purpose).digest()) / 2**64


class Lineup:
    """Never changes, so a request keeps the versions that it was parsed for.

    A request may hold the columns of either version, and the `extra` ones, such as keys, that no model reads.
    It may also hold labels and `ignored` columns, which are not even logged.
    """

    def __init__(
        self,
        live: Model,
        second: Model | None,
        config: SecondVersionConfig,
        extra: Iterable[Column],
        ignored: Iterable[str] = (),
    ) -> None:
        self.live, self.second = live, second
        self.models = [live, second] if second else [live]
        self._config = config
        log_columns = live.figures.log_columns
        extra = [*(column for column in log_columns if column.kind in UNREAD_KINDS), *extra]
        self.labels = _proving_click([*live.labels, *(c for c in extra if c.kind == "label")])
        """By the name of each label that feedback may carry, the first first: whether it proves a click."""
        ignored = [*ignored, *self.labels, *(column.name for column in log_columns)]
        extra = [column for column in extra if column.kind != "label"]
        self.inputs = InputNames(
            live.columns, [*(second.columns.values() if second else ()), *extra], ignored
        )
        columns = self.inputs.columns
        self.time = next((column for column in columns.values() if column.kind == "time"), None)
        self.group = next((column.name for column in columns.values() if column.kind == "group"), None)
        self._times = {c.name for model in self.models for c in model.columns.values() if c.kind == "time"}
        numbers_allowed = dict.fromkeys(columns)
        self._unread = {}
        for model in self.models:
            read = {column.name for column in model.columns.values()}
            if unread := [column for name, column in columns.items() if name not in read]:
                self._unread[model.version] = Packer(unread, numbers_allowed)
        self._key = Packer([columns[config.key]], numbers_allowed) if config.key in columns else None

    def names(self, signature: object) -> tuple[str, InputNames]:
        """The signature that a request names, and the names that it may then give its columns."""
        if signature in (None, "", DEFAULT_SIGNATURE):
            return DEFAULT_SIGNATURE, self.inputs
        if signature == EXAMPLES_SIGNATURE:
            return EXAMPLES_SIGNATURE, _EXAMPLES_NAMES
        raise BadRequest(
            f"Unknown signature {shown(signature)}. Choose from: {DEFAULT_SIGNATURE}, {EXAMPLES_SIGNATURE}."
        )

    def pinned(self, version: str | None) -> Model | None:
        """The version that a client insists on, if it does."""
        if version is None:
            return None
        for model in self.models:
            if version.lstrip("0") == str(model.version):
                return model
        raise NotFound(f"Version {shown(version)} is not serving. Version {self.live.version} is.")

    def choose(self, request: Request) -> tuple[Model, int | None]:
        """The version that answers and, in an A/B test, the cluster of the key's value in the first row.

        A request without the key goes to the live version, and is no part of the test.
        """
        key = self._config.key or ""
        if not (self.second and self._config.share and self._key and key in request.values):
            return self.live, None
        (token,) = self._key.pack({key: request.values[key][:1]}, 1).columns()[key].to_pylist()
        if not token:
            return self.live, None
        fraction = hashed_fraction(str(token), b"version")
        return self.second if fraction < self._config.share else self.live, int(fraction * _CLUSTERS)

    def with_time(self, request: Request, now: int) -> Request:
        """A time that is absent, null or blank means now, since every training row had one."""
        for name in self._times:
            if any(map(is_blank, given := request.values.get(name, [None]))):
                minute = time.strftime("%Y-%m-%dT%H:%M:00Z", time.gmtime(now // 1000))
                filled = [minute if is_blank(value) else value for value in given]
                request = request._replace(values={**request.values, name: filled})
        return request

    def with_candidate_count(self, request: Request) -> Request:
        """A model of a log with a row for each request reads how many rows were shown together."""
        if CANDIDATE_COUNT not in self.inputs.columns:
            return request
        count, given = min(request.rows, request.top_k or request.rows), request.values.get(CANDIDATE_COUNT)
        filled = [count if is_blank(value) else value for value in given or [None]]
        return request._replace(values={**request.values, CANDIDATE_COUNT: filled})

    def carried_time(self, request: Request) -> int | None:
        """The latest time that the request holds, in milliseconds."""
        values = request.values.get(self.time.name) if self.time else None
        return max(milliseconds(self.time, values), default=None) if self.time and values else None

    def group_of(self, unread: Rows | None) -> str | None:
        """The request's id in the log's group column, if all its rows have the same."""
        names = unread.ids(self.group).unique().to_pylist() if unread and self.group else []
        return names[0] if len(names) == 1 else None

    def shadow_of(self, model: Model) -> Model | None:
        """The version that also scores what `model` answers."""
        return self.second if model is self.live and not self._config.share else None

    def unread(self, model: Model, request: Request) -> Rows | None:
        """The request's columns that `model` does not read, if it holds any."""
        packer = self._unread.get(model.version)
        if packer and not request.values.keys().isdisjoint(packer.layout.names):
            return packer.pack(request.values, request.rows)
        return None


def _proving_click(labels: Sequence[Column]) -> dict[str, bool]:
    """The first label is a click, and so is any label that cannot happen without one."""
    proves = {labels[0].name if labels else "click": True}
    for label in (label for _ in labels for label in labels[1:] if label.is_binary):
        proves[label.name] = proves.get(label.name) or proves.get(label.given or "", False)
    return proves
