"""The stored account of one run: what `run --json`, the webhook and the report are made from."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from clickrank.judging.results import Check, Evaluation, Scores
from clickrank.logs.reader.parsed import BadRow
from clickrank.runs.training_job import TrainingResult
from clickrank.storage.documents import Document

Status = Literal["running", "released", "held", "unchanged", "failed"]


class DayReport(BaseModel):
    name: str
    role: Literal["train", "seen", "eval"]
    """`seen`: in the window, but the live model has already trained on it."""
    rows: int
    clicks: int
    bad_rows: int
    fingerprint: str
    parsed: bool
    """False if it came from the day store."""
    bad_examples: list[BadRow] = []
    bad_rows_file: str | None = None
    """Relative to the work folder."""


class TableReport(BaseModel):
    column: str
    encoding: str
    rows: int
    unknown_share: float | None = None
    """Of the evaluation rows' tokens."""


class RunSummary(Document):
    """Each step fills in its part, so a held or failed run has only the earlier ones."""

    run_id: str
    started: datetime
    seconds: float = 0
    status: Status = "running"
    reasons: list[str] = []
    """Why it was held, or what failed."""
    failed_step: str | None = None
    exit_code: int = 0
    version: int | None = None
    """The release that this run made, or found unchanged."""
    baseline_version: int | None = None
    warm_start: bool = False
    override: str | None = None
    notes: list[str] = []
    """Warnings, and choices that the run made."""
    steps: dict[str, float] = {}
    reused: list[str] = []
    """Steps whose whole result came from the store."""
    store_keys: list[str] = []
    """The entries of the store that it used, which `prune` spares while the run is recent."""
    days: list[DayReport] = []
    data_checks: list[Check] = []
    tables: list[TableReport] = []
    training: TrainingResult | None = None
    evaluation: Evaluation | None = None
    gate: list[Check] = []
    config: dict[str, Any] = {}
    fingerprints: dict[str, str] = {}
    """`run`, `data`, `config` and `code`."""

    @property
    def rows(self) -> dict[str, int]:
        return {
            "train": sum(day.rows for day in self.days if day.role == "train"),
            "eval": sum(day.rows for day in self.days if day.role == "eval"),
            "bad": sum(day.bad_rows for day in self.days if day.role != "seen"),
        }

    @property
    def metrics(self) -> dict[str, float | None]:
        scores = self.evaluation.overall.candidate if self.evaluation else Scores()
        figures = {"auc": scores.auc, "log_loss": scores.log_loss, "calibration": scores.calibration}
        return {name: figure.value if figure else None for name, figure in figures.items()}
