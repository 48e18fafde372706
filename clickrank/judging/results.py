"""What the data checks, the metrics and the gate report."""

from typing import Literal

from pydantic import BaseModel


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
    curves: dict[Literal["candidate", "live"], Curves] = {}
    importance: dict[str, float] = {}
    """By column: the rise in log loss when its values are shuffled among a sample of rows."""
