"""What a backtest finds."""

from dataclasses import dataclass, field
from typing import Any

from clickrank.judging.results import AgainstBaselines, Comparison, Scores, Served


@dataclass(frozen=True)
class ReplayedPeriod:
    name: str
    status: str
    """Of the run that followed its arrival."""
    reasons: list[str]
    seconds: float
    served: Served | None
    """None if nothing was live when it arrived."""

    def as_json(self) -> dict[str, Any]:
        served = self.served.as_json() if self.served else {"version": None, "metrics": Scores().figures()}
        return {
            **served,
            "name": self.name,
            "status": self.status,
            "reasons": self.reasons,
            "seconds": self.seconds,
        }


@dataclass(frozen=True)
class Backtest:
    name: str
    start: ReplayedPeriod
    """The cold run before the first period that is scored."""
    periods: list[ReplayedPeriod]
    pooled: Comparison | None
    """All scored rows together."""
    tokens: list[Comparison]
    """The same rows, by whether each counted column's token was new."""
    labels: dict[str, Comparison] = field(default_factory=dict)
    """The same rows, for each label."""
    without_live: Comparison | None = None
    """The same rows, as a model with live counts scores them when no feedback comes."""
    compared: AgainstBaselines = field(default_factory=AgainstBaselines)

    def as_json(self) -> dict[str, Any]:
        pooled = (
            self.pooled
            and Served(
                period="", version=0, fresh=True, overall=self.pooled, tokens=self.tokens, labels=self.labels
            ).as_json()
        )
        return {
            "metrics": Scores().figures(),
            **{key: pooled[key] for key in ("metrics", "labels", "rows", "clicks", "tokens") if pooled},
            **self.compared.baselines_json(),
            **({"without_live": self.without_live.candidate.all_figures()} if self.without_live else {}),
            "start": {"name": self.start.name, "status": self.start.status, "reasons": self.start.reasons},
            "periods": [period.as_json() for period in self.periods],
        }
