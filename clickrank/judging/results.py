"""What the data checks, the metrics and the gate report."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from clickrank.storage.documents import Document


class Estimate(BaseModel):
    """A figure with its confidence interval."""

    value: float
    low: float
    high: float


class Check(BaseModel):
    """One rule of the data checks or the gate, applied once."""

    name: str
    subject: str = ""
    """The day and column, or the slice. Empty for all evaluation rows."""
    passed: bool
    value: float | None = None
    limit: float | None = None
    message: str
    """A sentence with the figure and the limit."""
    undecided: bool = False
    """It failed only for want of rows."""


class Scores(BaseModel):
    """One model on one set of rows. A figure that cannot be computed is None."""

    auc: Estimate | None = None
    log_loss: Estimate | None = None
    calibration: Estimate | None = None
    """Predicted clicks over observed clicks."""
    not_finite: int = 0
    """Rows whose score was NaN or no probability."""

    def figures(self) -> dict[str, float | None]:
        """The values without their intervals."""
        estimates = {"auc": self.auc, "log_loss": self.log_loss, "calibration": self.calibration}
        return {name: estimate.value if estimate else None for name, estimate in estimates.items()}


class Comparison(BaseModel):
    """The candidate and the live model on the same rows."""

    column: str | None = None
    value: str | None = None
    rows: int
    clicks: int
    candidate: Scores
    live: Scores | None = None
    auc_change: Estimate | None = None
    log_loss_change: Estimate | None = None


class Curves(BaseModel):
    """Points (x, y), at most a few hundred for each curve."""

    roc: list[tuple[float, float]] = []
    """False and true positive rate."""
    precision_recall: list[tuple[float, float]] = []
    """Recall and precision."""
    calibration: list[tuple[float, float]] = []
    """Predicted and observed click rate."""


class Evaluation(BaseModel):
    overall: Comparison
    slices: list[Comparison] = []
    tokens: list[Comparison] = []
    """For each counted column: the rows whose token was `new`, and those where it was `known`."""
    curves: dict[Literal["candidate", "live"], Curves] = {}
    importance: dict[str, float] = {}
    """By column: the rise in log loss when its values are shuffled among a sample of rows."""
    auc_without: dict[str, float] = {}
    """By column: AUC on that sample with the column shuffled. The key `""` has it with none shuffled."""
    holdout: Comparison | None = None
    """With `window.learn_newest`: the rows of the periods that are new to the baseline."""
    reserve: Comparison | None = None
    """Those of earlier periods. `overall` pools the two."""
    as_served: Comparison | None = None
    """The newest holdout, with the export's own counters. Elsewhere rows have the counts of their time."""


class Served(BaseModel):
    """How the model that was live scored a period, before anything learnt from it."""

    period: str
    version: int
    fresh: bool
    """Whether that model was as young as a schedule can make it."""
    overall: Comparison
    """`candidate` is the served model. `live` is an older release, where one was tried."""
    older_version: int | None = None
    tokens: list[Comparison] = []
    """For each counted column: the rows whose token was `new` to the model, and the `known` ones."""

    def as_json(self) -> dict[str, object]:
        tokens: dict[str | None, dict[str | None, object]] = {}
        for piece in self.tokens:
            tokens.setdefault(piece.column, {})[piece.value] = {
                "rows": piece.rows,
                **piece.candidate.figures(),
            }
        counts = {"rows": self.overall.rows, "clicks": self.overall.clicks}
        figures = self.overall.candidate.figures()
        return {"name": self.period, "version": self.version, **counts, "metrics": figures, "tokens": tokens}


Figures = dict[str, tuple[float, float]]
"""What the checks measure of a period, each with its standard error. A column's are named `KIND/COLUMN`."""


class Verdict(Document, frozen=True):
    """Whether a period may be learnt from."""

    period: str
    fingerprint: str
    settings: str = ""
    """A digest of the columns and limits that it was judged by."""
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    trusted: bool
    reasons: list[str] = []
    by_user: bool = False
    may_last: bool = False
    """Whether all that is odd about it could become the new normal."""
    repeats: bool = False
    new_normal: bool = False
    """Whether a lasting change begins with it."""
    figures: Figures = {}
    served: Served | None = None
