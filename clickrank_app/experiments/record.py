"""The experiments that a work folder keeps: one numbered file each, created only if absent."""

import re
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from clickrank import storage
from clickrank.config import Config
from clickrank.config.recipes import Change, differences
from clickrank.errors import EXIT_HELD, InputError
from clickrank.judging.results import Comparison, Evaluation
from clickrank.storage.documents import Document
from clickrank.storage.workdir import Workdir
from clickrank_app.experiments.statistics import CONFIDENCE, Outcome

Kind = Literal["experiment", "backtest", "tune"]


class Cost(BaseModel):
    """Of one recipe: the mean over its seeds, and in a backtest over its runs."""

    training_seconds: float
    parameters: float
    model_bytes: float

    @classmethod
    def mean(cls, costs: list["Cost"]) -> "Cost | None":
        if not costs:
            return None
        return cls(**{name: sum(getattr(c, name) for c in costs) / len(costs) for name in cls.model_fields})


class Experiment(Document):
    id: int = 0
    """Given when it is saved."""
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    kind: Kind = "experiment"
    candidate: Config
    baseline: Config
    baseline_name: str
    """Such as `version 3`."""
    periods: list[str]
    """Those whose rows judged. Empty for a log without periods."""
    seeds: int
    verdict: Outcome
    reasons: list[str]
    evaluation: Evaluation | None = None
    """`live` is the baseline. None if the candidate could not be trained."""
    candidate_cost: Cost | None = None
    baseline_cost: Cost | None = None

    @property
    def changes(self) -> list[Change]:
        return differences(self.baseline, self.candidate)

    @property
    def exit_code(self) -> int:
        return EXIT_HELD if self.verdict == "worse" else 0

    def as_json(self) -> dict[str, Any]:
        costs = {"candidate": self.candidate_cost, "baseline": self.baseline_cost}
        pieces = self.evaluation.slices if self.evaluation else []
        return {
            **self.model_dump(mode="json", include={"id", "created", "kind", "periods", "seeds", "reasons"}),
            "verdict": self.verdict,
            "baseline": self.baseline_name,
            "changes": {change.key: {"from": change.before, "to": change.after} for change in self.changes},
            "confidence": CONFIDENCE,
            **(_figures(self.evaluation.overall) if self.evaluation else {}),
            "slices": [{"column": p.column, "value": p.value, **_figures(p)} for p in pieces],
            "cost": {name: cost and cost.model_dump() for name, cost in costs.items()},
        }


def save(experiment: Experiment, workdir: Workdir) -> Experiment:
    """Stores it under the next number, and returns it with that."""
    number = max(_numbers(workdir), default=0)
    while True:
        saved = experiment.model_copy(update={"id": (number := number + 1)})
        if storage.create_if_absent(_uri(workdir, number), saved.to_bytes()):
            return saved


def load(workdir: Workdir, number: int) -> Experiment:
    if number not in (numbers := _numbers(workdir)):
        known = ", ".join(map(str, numbers[-20:])) or "none"
        raise InputError(f"There is no experiment {number} in {workdir.root}. Experiments: {known}.")
    return Experiment.load(_uri(workdir, number))


def load_all(workdir: Workdir) -> list[Experiment]:
    """Oldest first."""
    return [Experiment.load(_uri(workdir, number)) for number in _numbers(workdir)]


def _numbers(workdir: Workdir) -> list[int]:
    names = storage.children(workdir.experiments)
    return [int(name[:6]) for name in names if re.fullmatch(r"\d{6}\.json", name)]


def _uri(workdir: Workdir, number: int) -> str:
    return storage.join(workdir.experiments, f"{number:06d}.json")


def _figures(piece: Comparison) -> dict[str, Any]:
    changes = {"auc": piece.auc_change, "log_loss": piece.log_loss_change}
    return {
        "rows": piece.rows,
        "clicks": piece.clicks,
        "metrics": piece.candidate.all_figures(),
        "baseline_metrics": piece.live and piece.live.all_figures(),
        "difference": {name: change and change.model_dump() for name, change in changes.items()},
    }
