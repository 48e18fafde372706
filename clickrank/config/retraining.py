"""The sections that make unattended retraining safe: `window`, `checks`, `warm_start`, `gate`, `release`."""

import re
from typing import Literal

from pydantic import Field, field_validator

from clickrank.schema.section import Section


class WindowConfig(Section):
    """Which rows train and which evaluate."""

    pattern: str | None = r"(?:^|/)day[_-]?(\d+)|(?<![0-9a-f])(20\d\d[-/_]?[01]\d[-/_]?[0-3]\d)(?!\d)"
    """Its group finds a day's number or date in a path below `data.path`. `null`: the files are one log."""
    marker: str | None = None
    """A day is complete once it has this file (`DAY/_SUCCESS`, or `FILE._SUCCESS` beside a day's file)."""
    train_days: int = Field(7, ge=1)
    """Most days to train on."""
    as_of: str | None = None
    """The day that evaluates. The default is the newest complete one."""
    skip: tuple[str, ...] = ()
    """Days to leave out: known holes, and days that are bad beyond repair."""
    max_age_hours: float | None = Field(None, gt=0)
    """Refuse a newest day that ended (dated) or was written (numbered) longer ago than this."""
    eval_fraction: float = Field(1 / 7, gt=0, lt=1)
    """For a log without days: the share of rows, at its end, that evaluates."""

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
    """Limits on how a new day may differ from the days before it. `null` turns a check off."""

    max_volume_ratio: float | None = Field(3.0, gt=1)
    """A day's rows may be this many times more, or fewer, than the median."""
    max_click_rate_ratio: float | None = Field(1.5, gt=1)
    """The same for its click rate, beyond sampling noise."""
    max_missing_change: float | None = Field(0.25, gt=0, le=1)
    """Largest change in the share of a column's values that are missing."""
    max_unknown_rise: float | None = Field(0.4, gt=0, le=1)
    """Largest rise in the share of a column's tokens that earlier days lack."""
    max_drift: float | None = Field(0.3, gt=0, le=1)
    """Largest Jensen-Shannon divergence, in bits, of a column's values."""
    ignore: tuple[str, ...] = ()
    """Columns that change by nature, such as a date. Only their missing share is checked."""


class WarmStartConfig(Section):
    """Whether a run on days continues from the live release."""

    enabled: bool = True
    """Start from the live release, and train only on the days that it has not seen."""
    on_incompatible: Literal["error", "cold"] = "error"
    """What to do when the live release has another shape than the config asks for."""


class GateConfig(Section):
    """What a model must show to be released."""

    min_rows: int = Field(100, ge=2)
    """Fewest evaluation rows."""
    min_clicks: int = Field(10, ge=1)
    """Fewest clicks among them, and fewest rows without one."""
    min_auc: float = Field(0.55, ge=0, le=1)
    """Lowest AUC."""
    calibration: tuple[float, float] = (0.9, 1.1)
    """Band for predicted over observed clicks. Held if the whole interval lies outside."""
    max_auc_drop: float = Field(0.001, ge=0)
    """Held if AUC is surely lower than the live model's by more than this."""
    max_possible_auc_drop: float = Field(0.03, ge=0)
    """Held if the rows cannot rule out a drop of this size."""
    max_log_loss_rise: float = Field(0.002, ge=0)
    """Held if log loss is surely higher than the live model's by more than this share."""
    max_possible_log_loss_rise: float = Field(0.05, ge=0)
    """Held if the rows cannot rule out a rise of this share."""
    confidence: float = Field(0.95, gt=0.5, lt=1)
    """Level of the intervals."""
    slices: tuple[str, ...] = ()
    """Categorical or `slice` columns. Each of their values is gated too."""
    slice_min_rows: int = Field(1000, ge=2)
    """A smaller slice is reported but not gated."""
    override: str | None = None
    """Release whatever the gate's limits say, and record this reason. Never remembered."""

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
    """`prune` keeps this many earlier releases for rollback."""
    webhook: str | None = Field(None, pattern=r"^https?://[^/\s]+")
    """Gets a JSON POST when a run ends as released, held or failed."""
