"""The sections that make unattended retraining safe: `window`, `checks`, `warm_start`, `gate`, `release`."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from clickrank.config.duration import Duration, seconds_in
from clickrank.config.webhook import checked_reference
from clickrank.schema.section import Section

DEFAULT_PATTERN = r"(?:^|/)day[_-]?(\d+)|(?<![0-9a-f])(20\d\d[-/_]?[01]\d[-/_]?[0-3]\d)(?!\d)"
Auto = Literal["auto"]
BOUNDS = ("min_pr_auc", "min_group_auc", "min_ndcg", "max_normalized_entropy")
DROPS = ("max_pr_auc_drop", "max_group_auc_drop", "max_ndcg_drop")


class WindowConfig(Section):
    """Which rows train and which evaluate."""

    period: Literal["week", "day", "6h", "1h"] = "day"
    """How much new data a run learns. Coarser files are cut by their `time` column, and finer ones joined."""
    learn_newest: bool = False
    """Train on the newest period too, less a holdout. If false, that period is only for evaluation."""
    holdout: Literal["share", "tail"] = "share"
    """With `learn_newest`: hold out a hashed share of a period's requests, or its last rows."""
    holdout_fraction: float = Field(0.1, gt=0, le=0.5)
    """The share that is held out. It is raised where clicks are few, and lowered where rows are many."""
    label_delay: Duration = "0s"
    """How long clicks take to arrive, such as `30m` or `1d`. Younger rows wait for a later run."""
    pattern: str | None = DEFAULT_PATTERN
    """A regex whose groups give a file's period. The default reads usual names, and `null` none."""
    marker: str | None = None
    """A period is complete once it has this file (`PERIOD/_SUCCESS`, or `FILE._SUCCESS` beside its file)."""
    train_days: int = Field(7, ge=1)
    """Most days to train on, whatever the period."""
    as_of: str | None = None
    """The newest period to use. The default is the newest complete one."""
    skip: tuple[str, ...] = ()
    """Periods, or whole days, to leave out."""
    max_age_hours: float | None = Field(None, gt=0)
    """Fail a run if the newest period ended, or a numbered one was written, longer ago than this."""
    eval_fraction: float = Field(1 / 7, gt=0, lt=1)
    """For a log without periods: the share of rows, at its end, that is used for evaluation."""

    @property
    def hours(self) -> int:
        """The length of a period."""
        return {"week": 168, "day": 24, "6h": 6, "1h": 1}[self.period]

    @property
    def label_delay_seconds(self) -> int:
        return seconds_in(self.label_delay)

    @field_validator("pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        try:
            groups = re.compile(pattern).groups
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"must be a regular expression ({error})") from None
        if not groups:
            raise ValueError("must hold a group in parentheses that captures the day")
        return pattern


class ChecksConfig(Section):
    """How a new period may differ from those before it. `auto` learns a limit; `null` turns a check off."""

    max_volume_ratio: Annotated[float, Field(gt=1)] | Auto | None = "auto"
    """Largest factor between a period's row count and the median. `auto` allows any rise."""
    max_click_rate_ratio: Annotated[float, Field(gt=1)] | Auto | None = "auto"
    """Largest factor between its click rate and the median, beyond sampling noise."""
    max_missing_change: Annotated[float, Field(gt=0, le=1)] | Auto | None = "auto"
    """Largest change in the share of a column's values that are missing."""
    max_unknown_rise: Annotated[float, Field(gt=0, le=1)] | Auto | None = "auto"
    """Largest rise in the share of a column's ids that earlier periods lack."""
    max_drift: Annotated[float, Field(gt=0, le=1)] | Auto | None = "auto"
    """Largest Jensen-Shannon divergence, in bits, of a column's values."""
    max_auc_fall: Annotated[float, Field(gt=0, le=1)] | Auto | None = "auto"
    """Largest fall in the live model's AUC, or in the strongest column's. It catches shuffled labels."""
    max_leak_rise: Annotated[float, Field(gt=0, le=1)] | Auto | None = "auto"
    """Largest rise in the AUC of one column alone, or of whether it is missing."""
    max_repeated_share: Annotated[float, Field(gt=0, le=1)] | Auto | None = "auto"
    """Largest share of duplicated rows, beyond what is usual for the log."""
    new_normal_after: Annotated[int, Field(ge=2)] | Auto | None = "auto"
    """A change is the new normal once this many periods agree on it. `auto`: once it has lasted 48 hours."""
    ignore: tuple[str, ...] = ()
    """Columns that change by nature, such as a date. Only their missing share is checked."""


class WarmStartConfig(Section):
    """Whether a run on days continues from the live release."""

    enabled: bool = True
    """Start from the live release, and train only on the periods that it has not seen."""
    on_incompatible: Literal["error", "cold"] = "error"
    """If the live model's architecture differs from the config's: fail, or train from scratch."""


class GateConfig(Section):
    """What a model must show to be released."""

    min_rows: int = Field(100, ge=2)
    """Fewest evaluation rows."""
    min_clicks: int = Field(10, ge=1)
    """Fewest clicks among them, and fewest rows without one."""
    min_auc: float = Field(0.55, ge=0, le=1)
    """Lowest AUC, for the lower end of its interval. The default also passes an estimate that reaches it
    and is significantly above chance."""
    max_column_auc: float | None = Field(0.95, gt=0.5, le=1)
    """Held if one column alone reaches this AUC, or more on a rare label. `null` allows any leak."""
    calibration: tuple[float, float] = (0.9, 1.1)
    """Band for predicted over observed clicks. Held if the whole interval lies outside."""
    max_possible_miscalibration: float = Field(2, gt=1)
    """Held if the rows cannot rule out that predictions are off by this factor."""
    max_auc_drop: float = Field(0.001, ge=0)
    """Held if AUC is significantly lower than the live model's by more than this."""
    max_possible_auc_drop: float = Field(0.03, ge=0)
    """Held if the rows cannot rule out a drop of this size."""
    max_log_loss_rise: float = Field(0.002, ge=0)
    """Held if log loss is significantly higher than the live model's by more than this share."""
    max_possible_log_loss_rise: float = Field(0.05, ge=0)
    """Held if the rows cannot rule out a rise of this share."""
    min_pr_auc: float | None = Field(None, ge=0, le=1)
    """Held if the primary label's PR-AUC is significantly below this."""
    min_group_auc: float | None = Field(None, ge=0, le=1)
    """The same for its AUC within groups."""
    min_ndcg: float | None = Field(None, ge=0, le=1)
    """The same for its NDCG."""
    max_normalized_entropy: float | None = Field(None, gt=0)
    """Held if its normalized entropy is significantly above this."""
    max_pr_auc_drop: float | None = Field(None, ge=0)
    """Held if PR-AUC is significantly lower than the live model's by more than this."""
    max_group_auc_drop: float | None = Field(0.005, ge=0)
    """The same for AUC within groups, where the log has any. It guards the order within a request."""
    max_ndcg_drop: float | None = Field(None, ge=0)
    """The same for NDCG."""
    group_by: str | None = None
    """The column whose values are the groups of grouped AUC and NDCG. The default is the `group` column."""
    ndcg_k: int | None = Field(None, ge=1)
    """NDCG counts this many of each group's best-scored rows. The default is all."""
    min_r2: float = Field(0, le=1)
    """For a numeric label: held if R squared is significantly below this."""
    max_rmse_rise: float = Field(0.005, ge=0)
    """For a numeric label: held if RMSE is significantly above the live model's by more than this share."""
    labels: dict[str, dict[str, Any]] = {}
    """By label: limits that replace those above, such as `{like: {min_auc: 0.7}}`."""
    report_only: tuple[str, ...] = ()
    """Auxiliary labels that are measured, but never hold a release back."""
    confidence: float = Field(0.95, gt=0.5, lt=1)
    """The level of the confidence intervals."""
    slices: tuple[str, ...] = ()
    """Categorical or `slice` columns. Each of their values is gated too."""
    slice_min_rows: int = Field(1000, ge=2)
    """A smaller slice is reported but not gated."""
    override: str | None = None
    """Release whatever the gate's limits say, and record this reason. It is never saved."""

    def for_label(self, name: str, *, first: bool) -> "GateConfig":
        """With the label's own limits. Those that depend on how common a label is are not handed down."""
        unset = {} if first else dict.fromkeys(BOUNDS)
        return self.model_validate(self.model_dump() | unset | self.labels.get(name, {}))

    @field_validator("calibration")
    @classmethod
    def _is_a_band(cls, band: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= band[0] < band[1]:
            raise ValueError("must be [low, high], with 0 <= low < high")
        return band

    @field_validator("override")
    @classmethod
    def _gives_a_reason(cls, reason: str | None) -> str | None:
        if reason is not None and not reason.strip():
            raise ValueError("an override needs a reason")
        return reason


class ReleaseConfig(Section):
    """Where models go, and who hears of it."""

    serving_dir: str | None = None
    """The folder of numbered versions. The default is `serving/NAME` in the work folder."""
    keep: int = Field(5, ge=1)
    """This many earlier releases are kept for rollback, and the first of each of as many days."""
    webhook: Annotated[str, AfterValidator(checked_reference)] | None = None
    """Gets each run's result and alerts: `env:NAME`, `file:PATH`, `secret:projects/P/secrets/S`, or a URL."""
