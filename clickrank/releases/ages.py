"""How old a released model and its data are, and how old they may get before a person should look."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from clickrank.config import Config
from clickrank.logs.periods.names import EPOCH_HOUR, start_of
from clickrank.releases.record import Release

_MISSED_PERIODS = 3
_LEAST_HOURS = 12
"""An hourly log may be too quiet to release on for a whole night."""


class Ages(BaseModel):
    """A figure is None where it does not apply: a log without periods has no limits, and `day_3` no date."""

    model_age_hours: float | None = None
    """Since the model was first released. A rollback does not make it younger."""
    model_age_limit_hours: float | None = None
    data_age_hours: float | None = None
    """Since the end of the last period that the model has learnt from."""
    data_age_limit_hours: float | None = None


def grace_hours(config: Config) -> int:
    """How long releases may pause before that raises an alert."""
    return max(_MISSED_PERIODS * config.window.hours, _LEAST_HOURS)


def ages_of(config: Config, release: Release, now: datetime) -> Ages:
    """`release` is the first one of its model: `Ledger.get(live.origin)`."""
    ages = Ages(model_age_hours=round(max((now - release.created) / timedelta(hours=1), 0), 2))
    if not release.eval_day:
        return ages
    window = config.window
    # Even with every run on time, the data gets this old before the next period is learnt.
    lag = window.hours * (1 if window.learn_newest else 2) + window.label_delay_seconds / 3600
    ages.model_age_limit_hours = max(grace_hours(config), (window.max_age_hours or 0) + lag)
    if (start := start_of(release.last_training_day)) >= EPOCH_HOUR:
        zone = ZoneInfo(config.task.time.zone if config.task.time else "UTC")
        end = datetime(1970, 1, 1, tzinfo=zone) + timedelta(hours=start - EPOCH_HOUR + release.period_hours)
        ages.data_age_hours = round(max((now.timestamp() - end.timestamp()) / 3600, 0), 2)
        ages.data_age_limit_hours = (window.max_age_hours or grace_hours(config)) + lag
    return ages
