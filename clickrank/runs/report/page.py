"""Fills the report's templates from a run's summary."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import yaml

from clickrank import storage
from clickrank.judging import standing
from clickrank.judging.results import Check, Served
from clickrank.releases.record import Release
from clickrank.runs.report import charts, figures
from clickrank.runs.report.worth import column_worths
from clickrank.runs.summary import RunSummary
from clickrank.runs.traffic import TrafficReview

_MOST_RELEASES = 60


@dataclass(frozen=True)
class _CheckGroup:
    """One rule, over all the days and columns that it was applied to."""

    name: str
    checks: list[Check]
    """Those that failed, then the rest; the largest figure first."""

    @property
    def failed(self) -> int:
        return sum(not check.passed for check in self.checks)


def write_report(
    summary: RunSummary,
    releases: list[Release],
    uri: str,
    served: Sequence[Served] = (),
    traffic: TrafficReview | None = None,
) -> None:
    """Writes the report of a run, however far it came. `releases` is the ledger, oldest first.

    `served` holds the served figures of the recent periods, and `traffic` what the request log says.
    """
    # A file name that is not UTF-8 reaches us with lone surrogates.
    storage.write_bytes(
        uri, render_report(summary, releases, served, traffic).encode(errors="backslashreplace")
    )


def render_report(
    summary: RunSummary,
    releases: list[Release],
    served: Sequence[Served] = (),
    traffic: TrafficReview | None = None,
) -> str:
    evaluation, training = summary.evaluation, summary.training
    recent = releases[-_MOST_RELEASES:]
    columns = summary.config.get("data", {}).get("columns", [])
    times = {column["name"] for column in columns if column["kind"] == "time"}  # They also cut the periods.
    return template("report.html").render(
        run=summary,
        name=summary.config.get("name", "clickrank"),
        confidence=summary.config.get("gate", {}).get("confidence"),
        evaluation_plots=charts.evaluation_plots(evaluation) if evaluation else [],
        label_plots={
            name: charts.evaluation_plots(own)
            for name, own in (evaluation.labels if evaluation else {}).items()
        },
        training_plots=charts.training_plots(training.history) if training else [],
        release_plots=charts.release_plots(recent),
        served=summary.served[-24:],
        served_plots=charts.served_plots(served),
        traffic=traffic,
        traffic_plots=charts.score_plots(traffic.score_shares, traffic.training_score_shares)
        if traffic
        else [],
        check_groups=_grouped(summary.data_checks),
        importance=column_worths(evaluation, times) if evaluation else [],
        releases=recent[::-1],
        earlier_releases=len(releases) - len(recent),
        config=_config_text(summary.config),
    )


@functools.cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clickrank.runs.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=figures.count,
        figure=figures.figure,
        change=figures.change,
        significant=figures.significant,
        percent=figures.percent,
        duration=figures.duration,
        moment=figures.moment,
        bar_length=figures.bar_length,
        metric_name=figures.metric_name,
        baseline_name=standing.baseline_name,
        who_wins=standing.who_wins,
        top_pick=standing.top_pick,
    )
    return environment.get_template(name)


def _grouped(checks: Sequence[Check]) -> list[_CheckGroup]:
    groups: dict[str, list[Check]] = {check.name: [] for check in checks}
    for check in sorted(checks, key=lambda check: (check.passed, -(check.value or 0))):
        groups[check.name].append(check)
    return [_CheckGroup(name, members) for name, members in groups.items()]


def _config_text(config: Mapping[str, Any]) -> str:
    if not config:
        return ""
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None, width=130)
