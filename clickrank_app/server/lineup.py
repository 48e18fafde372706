"""The versions that serve together, and which of them answers a request."""

import hashlib
import time
from collections.abc import Iterable

from clickrank.config.serving import SecondVersionConfig
from clickrank.schema.columns import Column
from clickrank_app.server.model import DEFAULT_SIGNATURE, EXAMPLES_SIGNATURE, Model
from clickrank_app.server.names import InputNames
from clickrank_app.server.packing import EXAMPLES, Packer
from clickrank_app.server.refusals import BadRequest, NotFound, shown
from clickrank_app.server.request import Request
from clickrank_app.server.rows import Rows

_EXAMPLES_NAMES = InputNames({EXAMPLES: Column(name=EXAMPLES, kind="categorical")})


def within_share(text: str, share: float, purpose: bytes) -> bool:
    """Whether `text` is among a fixed share of all texts. A larger share holds all of a smaller one."""
    digest = hashlib.blake2b(text.encode(), digest_size=8, person=purpose).digest()
    return int.from_bytes(digest) < share * 2**64


class Lineup:
    """Never changes, so a request keeps the versions that it was parsed for.

    A request may hold the columns of either version, and the `extra` ones, such as keys, that no model reads.
    """

    def __init__(
        self, live: Model, second: Model | None, config: SecondVersionConfig, extra: Iterable[Column]
    ) -> None:
        self.live, self.second = live, second
        self.models = [live, second] if second else [live]
        self._config = config
        self.inputs = InputNames(live.columns, [*(second.columns.values() if second else ()), *extra])
        columns = self.inputs.columns
        self._times = [c.name for model in self.models for c in model.columns.values() if c.kind == "time"]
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

    def choose(self, request: Request) -> Model:
        """The version that answers. The key's token in the first row decides; without one, the live."""
        key = self._config.key or ""
        if not (self.second and self._config.share and self._key and key in request.values):
            return self.live
        (token,) = self._key.pack({key: request.values[key][:1]}, 1).columns()[key].to_pylist()
        return (
            self.second if token and within_share(str(token), self._config.share, b"version") else self.live
        )

    def with_time(self, request: Request) -> Request:
        """A request that names no time is made now. Every training row had one."""
        if not (absent := [name for name in self._times if name not in request.values]):
            return request
        minute = time.strftime("%Y-%m-%dT%H:%M:00Z", time.gmtime())
        return request._replace(values={**request.values, **{name: [minute] for name in absent}})

    def shadow_of(self, model: Model) -> Model | None:
        """The version that also scores what `model` answers."""
        return self.second if model is self.live and not self._config.share else None

    def unread(self, model: Model, request: Request) -> Rows | None:
        """The request's columns that `model` does not read, if it holds any."""
        packer = self._unread.get(model.version)
        if packer and not request.values.keys().isdisjoint(packer.layout.names):
            return packer.pack(request.values, request.rows)
        return None
