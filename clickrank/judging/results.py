"""What the data checks, the metrics and the gate report."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from clickrank.storage.documents import Document

FIGURE_NAMES = {
    "auc": "AUC",
    "log_loss": "Log loss",
    "calibration": "Calibration",
    "pr_auc": "PR-AUC",
    "normalized_entropy": "Normalized entropy",
    "group_auc": "Grouped AUC",
    "ndcg": "NDCG",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
"""The figures of `Scores`, for people."""
CLICK_RATE = "click_rate"
"""The name of the baseline that every log has: each item's trailing click rate."""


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
    label: str = ""
    """The further label that it is about, if any."""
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
    pr_auc: Estimate | None = None
    """Average precision."""
    normalized_entropy: Estimate | None = None
    """Log loss over that of always predicting these rows' click rate."""
    group_auc: Estimate | None = None
    """The mean AUC within the groups that have both classes, by their weight."""
    ndcg: Estimate | None = None
    """The mean over the groups that have several rows and a click."""
    rmse: Estimate | None = None
    """This and the next two are for a numeric label."""
    mae: Estimate | None = None
    r2: Estimate | None = None
    own: dict[str, float | None] = {}
    """Those of `code.metrics`."""
    not_finite: int = 0
    """Rows whose score was NaN or no probability."""

    def figures(self) -> dict[str, float | None]:
        """AUC, log loss and calibration, without their intervals."""
        estimates = {"auc": self.auc, "log_loss": self.log_loss, "calibration": self.calibration}
        return {name: estimate.value if estimate else None for name, estimate in estimates.items()}

    def estimates(self) -> dict[str, Estimate]:
        """Every figure that could be computed."""
        return {name: found for name, found in self if isinstance(found, Estimate)}

    def all_figures(self) -> dict[str, float | None]:
        """As the JSON outputs have them. A label of clicks always has the keys of `figures`."""
        found = {name: estimate.value for name, estimate in self.estimates().items()}
        return {**({} if self.rmse else self.figures()), **found, **self.own}


class Comparison(BaseModel):
    """The candidate and the live model on the same rows."""

    column: str | None = None
    value: str | None = None
    rows: int
    """Those that have the label. In a log of counts: their impressions."""
    clicks: int
    candidate: Scores
    live: Scores | None = None
    auc_change: Estimate | None = None
    log_loss_change: Estimate | None = None
    changes: dict[str, Estimate] = {}
    """Candidate less live model, for the figures of `Scores` other than those two."""

    def change(self, figure: str) -> Estimate | None:
        return (self.changes | {"auc": self.auc_change, "log_loss": self.log_loss_change}).get(figure)


class Curves(BaseModel):
    """Points (x, y), at most a few hundred for each curve."""

    roc: list[tuple[float, float]] = []
    """False and true positive rate."""
    precision_recall: list[tuple[float, float]] = []
    """Recall and precision."""
    calibration: list[tuple[float, float]] = []
    """Predicted and observed click rate."""


class OffPolicy(BaseModel):
    """The click rate that the model's top pick in each request would get."""

    click_rate: Estimate | None = None
    requests: int = 0
    effective_sample_size: float = 0
    doubt: str | None = None
    """Why the log cannot support the estimate, if it cannot."""


class AgainstBaselines(BaseModel):
    baselines: dict[str, Comparison] = {}
    """By name: the model as `candidate` and the baseline as `live`, on the rows that have both scores."""
    off_policy: OffPolicy | None = None

    def baselines_json(self) -> dict[str, object]:
        """`baselines` and `off_policy` of the JSON outputs. A `difference` is our figure less theirs."""
        baselines = {
            name: {
                **piece.live.all_figures(),
                "rows": piece.rows,
                "intervals": {key: [it.low, it.high] for key, it in piece.live.estimates().items()},
                "difference": {key: it.model_dump() for key in FIGURE_NAMES if (it := piece.change(key))},
            }
            for name, piece in self.baselines.items()
            if piece.live
        }
        return {"baselines": baselines, "off_policy": self.off_policy and self.off_policy.model_dump()}


class Evaluation(AgainstBaselines):
    overall: Comparison
    slices: list[Comparison] = []
    tokens: list[Comparison] = []
    """For each counted column: the rows whose token was `new`, and those where it was `known`."""
    curves: dict[Literal["candidate", "live"], Curves] = {}
    importance: dict[str, float] = {}
    """By column: the rise in log loss when its values are shuffled among a sample of rows."""
    auc_without: dict[str, float] = {}
    """By column: AUC on that sample with the column shuffled. The key `""` has it with none shuffled."""
    column_aucs: dict[str, float] = {}
    """For a further label: the AUC of each input column alone."""
    holdout: Comparison | None = None
    """With `window.learn_newest`: the rows of the periods that are new to the baseline."""
    reserve: Comparison | None = None
    """Those of earlier periods. `overall` pools the two."""
    as_served: Comparison | None = None
    """The newest holdout, with the export's own counters. Elsewhere rows have the counts of their time."""
    without_live: Comparison | None = None
    """With `counters.live`: the holdout again, as it is scored when no feedback comes."""
    labels: dict[str, "Evaluation"] = {}
    """The same for each further label. All else here describes the first."""

    def by_label(self, first: str) -> dict[str, Comparison]:
        """Each label on all rows, given the first one's name."""
        return {first: self.overall} | {name: found.overall for name, found in self.labels.items()}


class Served(AgainstBaselines):
    """How the model that was live scored a period, before anything learnt from it."""

    period: str
    version: int
    fresh: bool
    """Whether that model was as young as a schedule can make it."""
    overall: Comparison
    """`candidate` is the served model. `live` is an older release, where one was tried."""
    without_live: Comparison | None = None
    """For a model with live counts: the same rows, as they are scored when no feedback comes."""
    older_version: int | None = None
    tokens: list[Comparison] = []
    """For each counted column: the rows whose token was `new` to the model, and the `known` ones."""
    labels: dict[str, Comparison] = {}
    """Each label that the model predicts, the first among them."""

    def as_json(self) -> dict[str, object]:
        tokens: dict[str | None, dict[str | None, object]] = {}
        for piece in self.tokens:
            tokens.setdefault(piece.column, {})[piece.value] = {
                "rows": piece.rows,
                **piece.candidate.figures(),
            }
        counts = {"rows": self.overall.rows, "clicks": self.overall.clicks}
        figures: dict[str, object] = {
            "metrics": self.overall.candidate.all_figures(),
            "labels": label_figures(self.labels),
        }
        figures |= self.baselines_json()
        figures |= {"without_live": self.without_live.candidate.all_figures()} if self.without_live else {}
        return {"name": self.period, "version": self.version, **counts, **figures, "tokens": tokens}


def label_figures(labels: Mapping[str, Comparison]) -> dict[str, dict[str, float | None]]:
    """The `labels` of the JSON outputs."""
    return {name: piece.candidate.all_figures() for name, piece in labels.items()}


Figures = dict[str, tuple[float, float]]
"""What the checks measure of a period, each with its standard error. A column's are named `KIND/COLUMN`."""


class Verdict(Document, frozen=True):
    """Whether a period may be learnt from."""

    period: str
    fingerprint: str
    source: str = ""
    content: str = ""
    """Digests of the files and of the rows in them, by which the same rows are known in other files."""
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
    leaks: list[str] = []
    """The columns, or pairs of them, that show a leak's signature in it."""
    asks: bool = False
    """Whether it is quarantined for one of those, until a person accepts a period that has it."""
    figures: Figures = {}
    served: Served | None = None
