"""What a step is handed besides its arguments: the ledger, a map over files, the learner and the clock."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from clickrank import storage
from clickrank.mapping import Map
from clickrank.releases.ledger import Ledger
from clickrank.runs.summary import Status
from clickrank.storage import store
from clickrank.storage.workdir import Workdir
from clickrank_steps.learner import Learner


class Stop(Exception):
    """Ends a run without a release, though nothing has broken."""

    def __init__(self, status: Status, *reasons: str) -> None:
        super().__init__("\n".join(reasons))
        self.status, self.reasons = status, list(reasons)


@dataclass(frozen=True)
class Env:
    run_id: str
    ledger: Ledger
    map: Map
    learner: Learner
    findings: dict[str, Any] = field(default_factory=dict)
    """What the step at work has reported. It goes to the run's summary, and no step reads it."""

    def clock(self) -> datetime:
        """The ledger's, so that its records agree with the steps."""
        return self.ledger.clock()

    @property
    def workdir(self) -> Workdir:
        return self.ledger.workdir

    @property
    def scratch(self) -> str:
        """This run's folder for what a step and its workers pass each other, emptied after each step."""
        return storage.join(self.workdir.scratch, store.digest(self.run_id))

    @property
    def scores(self) -> str:
        """The store's entry for each row's score in this run."""
        return storage.join(self.workdir.store, "scores", store.digest(self.run_id))

    def report(self, **findings: Any) -> None:
        """Takes fields of `StepResult`. Lists are added to what the step has reported already."""
        for name, value in findings.items():
            self.findings[name] = self.findings.get(name, []) + value if isinstance(value, list) else value
