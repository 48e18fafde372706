"""The record of a search. It is stored after each trial, so that a killed search goes on from there."""

from typing import Any, Literal

from pydantic import BaseModel

from clickrank.config.recipes import as_text
from clickrank.config.tuning import TuningConfig
from clickrank.storage.documents import Document

STUDY_FILE = "study.json"
_STANDARD_ERRORS = 2


class Trial(BaseModel):
    values: dict[str, Any] = {}
    """By dotted key. The first trial has none: it is the config as it stands."""
    state: Literal["complete", "stopped", "failed"] = "complete"
    early_log_loss: float | None = None
    """After training on a quarter of the rows."""
    log_loss: float | None = None
    auc: float | None = None
    standard_error: float = 0
    """Of its log loss less the first trial's, row by row."""
    seconds: float = 0
    reason: str = ""
    """Why it failed."""

    def __str__(self) -> str:
        result = {"stopped": "stopped early", "failed": f"failed: {self.reason}"}.get(self.state)
        values = " ".join(f"{key}={as_text(value)}" for key, value in self.values.items())
        return f"{result or f'log loss {self.log_loss:.5f}'}  {values or 'as configured'}"


class Study(Document):
    trials: list[Trial] = []

    @property
    def seconds(self) -> float:
        return sum(trial.seconds for trial in self.trials)

    @property
    def winner(self) -> Trial:
        """The trial that most surely beats the first, or else the first. The best of many is partly luck."""
        return min(
            (trial for trial in self.trials if trial.log_loss is not None),
            key=lambda trial: (trial.log_loss or 0) + _STANDARD_ERRORS * trial.standard_error,
        )

    def is_spent(self, budget: TuningConfig) -> bool:
        """Whether no further trial may start."""
        losses = [(trial.log_loss, at) for at, trial in enumerate(self.trials) if trial.log_loss is not None]
        return bool(losses) and (
            len(self.trials) >= budget.trials
            or bool(budget.minutes and self.seconds >= 60 * budget.minutes)
            or bool(budget.patience and len(self.trials) - 1 - min(losses)[1] >= budget.patience)
        )
