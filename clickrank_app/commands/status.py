"""`clickrank status`, `accept` and `quarantine`: how the live model is doing, and the verdicts on periods."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from clickrank.errors import EXIT_HELD, InputError
from clickrank_app.commands.releases import open_work_folder
from clickrank_app.terminal import options

if TYPE_CHECKING:
    from clickrank.config import Config
    from clickrank.releases.ledger import Ledger

_SERVED_SHOWN = 7
Period = Annotated[str, typer.Argument(metavar="PERIOD", help="Such as day_4, 2026-03-01 or 2026-03-01T05.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Recorded with the verdict.")]


def register(app: typer.Typer) -> None:
    for command in (status, accept, quarantine):
        app.command()(command)


def status(
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Show the live model, its age, its scores and any alerts. Exit 3 if there is an alert."""
    found = _status(*open_work_folder(config_file, workdir, sets))
    if as_json:
        options.print_json(found)
    else:
        _print_status(found)
    raise typer.Exit(EXIT_HELD if found["alerts"] else 0)


def accept(
    period: Period,
    reason: Reason,
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Train on a period although the checks, you or a rollback have quarantined it."""
    _overrule(*open_work_folder(config_file, workdir, sets), period, True, reason, as_json)


def quarantine(
    period: Period,
    reason: Reason,
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Keep a period out of training.

    If the live model has learnt from it, the next run continues the last release before it.
    """
    _overrule(*open_work_folder(config_file, workdir, sets), period, False, reason, as_json)


def _overrule(
    config: "Config", ledger: "Ledger", period: str, trusted: bool, reason: str, as_json: bool
) -> None:
    from clickrank.runs.overruling import overrule

    if not reason.strip():
        raise InputError("--reason: say why, for whoever reads the ledger later.")
    records, learnt = overrule(config, ledger, period, trusted, reason)
    names = [record.period for record in records]
    if as_json:
        verdict = "trusted" if trusted else "quarantined"
        return options.print_json({"periods": names, "verdict": verdict, "reason": reason, "learnt": learnt})
    then = {
        (True, True): "The live model has learnt from it already.",
        (True, False): "The next `clickrank run` learns from it.",
        (False, True): "The live model has learnt from it, so the next run goes on from before it.",
        (False, False): "No run will learn from it until you accept it, whatever becomes of its files.",
    }[trusted, learnt]
    span = " to ".join(dict.fromkeys([names[0], names[-1]]))
    return print(f"{span} is {'accepted' if trusted else 'quarantined'}. {then}")


def _status(config: "Config", ledger: "Ledger") -> dict[str, Any]:
    from clickrank.judging.period_verdicts import history_length
    from clickrank.live.state import LiveState
    from clickrank.releases.verdicts import Verdicts
    from clickrank.runs import health
    from clickrank.runs.traffic import review_traffic

    live, runs, verdicts = ledger.live(), health.last_runs(ledger), Verdicts(ledger.workdir)
    recent = verdicts.recent(history_length(config))
    quarantined = {
        o.period: [o.reason] for o in verdicts.overrules.values() if not o.trusted and o.period not in recent
    }
    quarantined |= {name: verdict.reasons for name, verdict in recent.items() if not verdict.trusted}
    alerts = health.alerts(config, ledger, runs)
    if not live:
        alerts.append("Nothing is live. To see why: clickrank report.")
    if traffic := review_traffic(config):
        alerts += traffic.alerts
    if counts := LiveState.read(config.workdir):
        alerts += counts.alerts
    return {
        "name": config.name,
        "version": live and live.version,
        "released": live and live.created.isoformat(timespec="seconds"),
        "trained_through": live and live.last_training_day,
        **health.live_ages(config, ledger).model_dump(),
        "rollback": {"from": live.previous, "to": live.restores, "reason": live.reason}
        if live and live.restores
        else None,
        "overridden": {".".join(path): source for path, source in config.origins.recorded},
        "metrics": live and live.metrics,
        "served": [verdict.served.as_json() for verdict in recent.values() if verdict.served][
            -_SERVED_SHOWN:
        ],
        "quarantined": list(quarantined),
        "quarantine_reasons": quarantined,
        "last_run": runs[-1].model_dump(mode="json", include={"run_id", "started", "status", "reasons"})
        if runs
        else None,
        "skewed": [column.name for column in traffic.columns if column.finding] if traffic else [],
        "requests": traffic and traffic.model_dump(mode="json"),
        "live_counts": counts and counts.model_dump(mode="json") | {"sentence": counts.sentence},
        "alerts": alerts,
    }


def _print_status(found: dict[str, Any]) -> None:
    from clickrank.runs.health import in_words
    from clickrank.runs.traffic import TrafficReview
    from clickrank_app.terminal.profile_table import visible

    def age(of: str) -> str:
        hours, limit = found[f"{of}_age_hours"], found[f"{of}_age_limit_hours"]
        return f"{in_words(hours)} ago" + (f" (stale after {in_words(limit)})" if limit else "")

    lines = []
    if found["version"]:
        lines.append(("live", f"version {found['version']}, trained {age('model')}"))
    if back := found["rollback"]:
        what = f"from version {back['from']} to the model of version {back['to']}, at {found['released']}"
        lines.append(("rolled back", f"{what}: {back['reason']}" if back["reason"] else what))
    if day := found["trained_through"]:
        lines.append(("learnt up to", day if found["data_age_hours"] is None else f"{day}, {age('data')}"))
    lines += [("overridden", f"{key}, by {source}") for key, source in found["overridden"].items()]
    if run := found["last_run"]:
        lines.append(("last run", " ".join([f"{run['run_id']}: {run['status']}.", *run["reasons"][:1]])))
    for served in found["served"]:
        figures = [
            f"{title} {served['metrics'][key]:.4f}"
            for key, title in (("auc", "AUC"), ("log_loss", "log loss"), ("calibration", "calibration"))
            if served["metrics"][key] is not None
        ]
        lines.append(("served", f"{served['name']} by version {served['version']}: {', '.join(figures)}"))
    lines += [
        ("quarantined", f"{name}. {reasons[0]}") for name, reasons in found["quarantine_reasons"].items()
    ]
    if found["requests"]:
        lines += [("requests", line) for line in TrafficReview.model_validate(found["requests"]).lines()]
    if found["live_counts"]:
        lines.append(("counts", found["live_counts"]["sentence"]))
    lines += [("needs you", alert) for alert in found["alerts"]]
    for label, text in lines:
        print(f"{label:<14}{visible(text)}")
