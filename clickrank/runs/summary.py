"""The stored account of one run: what `run --json`, the webhook and the report are made from."""

from datetime import datetime
from html import escape
from typing import Any, Literal

from pydantic import BaseModel

from clickrank.errors import EXIT_HELD
from clickrank.judging.results import Check, Evaluation, Scores, Served
from clickrank.logs.reader.parsed import BadRow
from clickrank.releases.ages import Ages
from clickrank.runs.training_job import TrainingResult
from clickrank.storage.documents import Document

Status = Literal["running", "released", "held", "unchanged", "waiting", "failed"]
"""`waiting`: the rows are too few to judge a model on, and the next run takes them up again."""
Role = Literal["train", "seen", "eval", "reserve", "quarantined"]
"""`seen` rows have been learnt already. `reserve` rows are the holdouts of earlier periods."""


class DayReport(BaseModel):
    name: str
    role: Role
    rows: int
    clicks: int
    impressions: int | None = None
    """Those that `clicks` are out of. None where a summary leaves them at `rows`."""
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


class _Findings(Document):
    """What a step can find out. A summary holds that of all its steps."""

    FORMAT = 2
    format_version: int = 2

    status: Status = "running"
    reasons: list[str] = []
    """Why the run was held, or what failed."""
    exit_code: int = 0
    version: int | None = None
    """The release that this run made, or found unchanged."""
    baseline_version: int | None = None
    warm_start: bool = False
    override: str | None = None
    notes: list[str] = []
    """Warnings, and choices that the run made."""
    store_keys: list[str] = []
    """The entries of the store that it used, which `prune` spares while the run is recent."""
    days: list[DayReport] = []
    data_checks: list[Check] = []
    quarantined: dict[str, list[str]] = {}
    """The window's quarantined periods, each with the reasons."""
    served: list[Served] = []
    """The live model's figures on each new period."""
    trained_through: str | None = None
    """The newest period that the model which is live after this run has learnt from."""
    alerts: list[str] = []
    """What needs a person, each with the command that helps."""
    tables: list[TableReport] = []
    training: TrainingResult | None = None
    evaluation: Evaluation | None = None
    gate: list[Check] = []
    fingerprints: dict[str, str] = {}
    """`data`, `config` and `code`; and `run` for all three."""

    @property
    def rows(self) -> dict[str, int]:
        return {
            "train": sum(day.rows for day in self.days if day.role == "train"),
            "eval": sum(day.rows for day in self.days if day.role in ("eval", "reserve")),
            "bad": sum(day.bad_rows for day in self.days if day.role != "seen"),
        }

    @property
    def metrics(self) -> dict[str, float | None]:
        return (self.evaluation.overall.candidate if self.evaluation else Scores()).all_figures()


class StepResult(_Findings, frozen=True):
    """What one step reports. A status other than `running` ends the run."""

    step: str = ""
    seconds: float | None = None
    """None for a result of the runner, which is no step of the DAG."""
    reused: bool = False
    """Whether all of the step's work came from the store."""
    remark: str = ""
    """A few words for the terminal."""

    def to_bytes(self) -> bytes:
        return self.model_dump_json(include={"format_version", *self.model_fields_set}).encode()


class RunSummary(_Findings):
    """The results of a run's steps, folded into one. A held or failed run has only the earlier ones."""

    run_id: str
    started: datetime
    seconds: float = 0
    failed_step: str | None = None
    steps: dict[str, float] = {}
    reused: list[str] = []
    config: dict[str, Any] = {}
    ages: Ages = Ages()
    """Of the model that is live when the run ends."""

    def _repr_html_(self) -> str:
        """For notebooks."""
        facts = {"status": self.status, "version": self.version, **self.metrics}
        facts |= {f"{split} rows": count for split, count in self.rows.items()} | {"seconds": self.seconds}
        shown = {name: f"{value:.4g}" if isinstance(value, float) else value for name, value in facts.items()}
        cells = "".join(
            f"<tr><th>{escape(name)}</th><td>{escape(str(value))}</td></tr>" for name, value in shown.items()
        )
        items = "".join(f"<li>{escape(text)}</li>" for text in (*self.reasons, *self.alerts, *self.notes))
        return f"<table>{cells}</table><ul>{items}</ul>"

    def plus(self, result: StepResult) -> "RunSummary":
        """This summary with one more result. Only a release overrules an earlier verdict."""
        given = result.model_fields_set & set(_Findings.model_fields) - {"status", "reasons", "exit_code"}
        changes = {name: getattr(result, name) for name in given}
        changes |= {"notes": self.notes + result.notes, "store_keys": self.store_keys + result.store_keys}
        if result.seconds is not None:
            changes["steps"] = self.steps | {result.step: result.seconds}
            changes["reused"] = self.reused + [result.step] * result.reused
        if self.status == "running" or result.status == "released":
            code = result.exit_code or {"held": EXIT_HELD, "failed": 1}.get(result.status, 0)
            changes |= {"status": result.status, "reasons": result.reasons, "exit_code": code}
            changes["failed_step"] = (result.step or None) if result.status == "failed" else None
        elif result.status == "failed" != self.status:  # In a user's own component, say.
            changes["notes"] += [f"After the verdict: {reason}" for reason in result.reasons]
            changes["exit_code"] = self.exit_code or 1
        return self.model_copy(update=changes)
