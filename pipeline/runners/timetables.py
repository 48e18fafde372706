"""What the schedules of all platforms share."""

from dataclasses import dataclass

from clickrank.config import Config
from clickrank.errors import ConfigError


@dataclass(frozen=True)
class Scheduled:
    id: str
    model: str
    state: str
    cron: str
    next_run: str | None
    runs: int | None
    """Those that it has started, where the platform tells."""


def require_for_every_run(config: Config) -> None:
    for key, value in {"window.as_of": config.window.as_of, "gate.override": config.gate.override}.items():
        if value is not None:
            raise ConfigError(f"{key}: is for one run, and a schedule would apply it to all. Use submit.")
