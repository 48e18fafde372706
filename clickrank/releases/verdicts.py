"""The verdict on each period, kept beside the ledger. Records are only added, and the last holds."""

import contextlib
import re
from datetime import UTC, datetime

from pydantic import Field

from clickrank import storage
from clickrank.judging.results import Verdict
from clickrank.logs.periods.names import start_of
from clickrank.storage.documents import DamagedError, Document
from clickrank.storage.workdir import Workdir

_RECORD = re.compile(r"(.+)\.(\d{4})\.(checks|user)\.json")


class Overrule(Document, frozen=True):
    """A user's `accept` or `quarantine` of a period, which overrides the checks."""

    period: str
    fingerprint: str = ""
    """Of the rows that were accepted. A quarantine has none: it holds whatever becomes of the files."""
    trusted: bool
    reason: str
    by_rollback: bool = False
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))

    def holds_for(self, fingerprint: str) -> bool:
        return self.fingerprint in ("", fingerprint)

    def applied_to(self, verdict: Verdict) -> Verdict:
        if not self.holds_for(verdict.fingerprint):
            return verdict
        word = "accepted" if self.trusted else "quarantined"
        changes = {"trusted": self.trusted, "by_user": True, "may_last": False}
        accepted = {"new_normal": self.trusted and (verdict.new_normal or not verdict.trusted)}
        return verdict.model_copy(
            update=changes | accepted | {"reasons": [f"{self.period} was {word}: {self.reason}"]}
        )


class Verdicts:
    """A view of the records as they stood when it was made."""

    def __init__(self, workdir: Workdir) -> None:
        self._folder = storage.join(workdir.ledger, "periods")
        self._last: dict[str, dict[str, int]] = {"checks": {}, "user": {}}
        for match in filter(None, map(_RECORD.fullmatch, storage.children(self._folder))):
            self._last[match[3]][match[1]] = int(match[2])
        self._loaded: dict[str, Verdict] = {}
        self.overrules: dict[str, Overrule] = {}
        for period, number in self._last["user"].items():
            self.overrules[period] = Overrule.load(self._uri(period, number, "user"))

    def recent(self, most: int, until: int | None = None) -> dict[str, Verdict]:
        """By period, oldest first: the last `most` that start by the hour `until`, with any overrule."""
        names = sorted(self._last["checks"], key=start_of)
        names = [name for name in names if until is None or start_of(name) <= until][-most:]
        return {name: self.overruled(verdict) for name in names if (verdict := self.recorded(name))}

    def recorded(self, period: str) -> Verdict | None:
        """The checks' last verdict on the period. If its record is damaged, the period is judged again."""
        if period not in self._loaded and (number := self._last["checks"].get(period)):
            with contextlib.suppress(DamagedError):
                self._loaded[period] = Verdict.load(self._uri(period, number, "checks"))
        return self._loaded.get(period)

    def overruled(self, verdict: Verdict) -> Verdict:
        overrule = self.overrules.get(verdict.period)
        return overrule.applied_to(verdict) if overrule else verdict

    def add(self, record: Verdict | Overrule) -> None:
        by = "user" if isinstance(record, Overrule) else "checks"
        number = self._last[by].get(record.period, 0) + 1
        while not storage.create_if_absent(self._uri(record.period, number, by), record.to_bytes()):
            number += 1
        self._last[by][record.period] = number
        self._loaded.pop(record.period, None)

    def _uri(self, period: str, number: int, by: str) -> str:
        return storage.join(self._folder, f"{period}.{number:04d}.{by}.json")
