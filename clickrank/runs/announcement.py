"""Announces a run's verdict: as JSON, by the webhook and in the report."""

import contextlib
import logging
from typing import Any

from clickrank.config import Config
from clickrank.config.secrets import webhook_address
from clickrank.errors import ClickrankError, ConfigError
from clickrank.judging.results import AgainstBaselines, Scores, label_figures
from clickrank.releases.ledger import Ledger
from clickrank.runs import webhook
from clickrank.runs.health import served_history
from clickrank.runs.summary import RunSummary

_REPORTED_RELEASES = 200
_log = logging.getLogger(__name__)


def result_of(summary: RunSummary, config: Config) -> dict[str, Any]:
    """The JSON value of `run --json` and of the webhook."""
    ledger = Ledger(config)
    return {
        "status": summary.status,
        "name": config.name,
        "run_id": summary.run_id,
        "version": summary.version,
        "model_dir": ledger.serving.path(summary.version) if summary.version else None,
        "report": ledger.workdir.report(summary.run_id),
        "reasons": summary.reasons,
        "failed_step": summary.failed_step,
        "rows": summary.rows,
        "metrics": summary.metrics,
        "labels": _labels(summary, config),
        **(summary.evaluation or AgainstBaselines()).baselines_json(),
        "trained_through": summary.trained_through,
        "quarantined": list(summary.quarantined),
        "served": [served.as_json() for served in summary.served],
        "alerts": summary.alerts,
        **summary.ages.model_dump(),
        "baseline_version": summary.baseline_version,
        "warm_start": summary.warm_start,
        "carried_over": summary.training.carried_over if summary.training else None,
        "days": [day.model_dump(include={"name", "role", "rows", "parsed"}) for day in summary.days],
        "steps": summary.steps,
        "reused": summary.reused,
        "seconds": summary.seconds,
        "settings": config.origins.by_source(),
        "notes": summary.notes,
    }


def _labels(summary: RunSummary, config: Config) -> dict[str, dict[str, float | None]]:
    """The figures of each label, which are null for a run that ended before its evaluation."""
    found = label_figures(summary.evaluation.by_label(config.task.label.name)) if summary.evaluation else {}
    return {label.name: found.get(label.name, Scores().figures()) for label in config.task.labels}


def notify(summary: RunSummary, config: Config) -> None:
    """Calls the webhook, unless the run found nothing to do and nothing to warn of."""
    if not config.release.webhook or (summary.status in ("unchanged", "waiting") and not summary.alerts):
        return
    text = " ".join([f"{config.name}: {summary.status}.", *summary.reasons, *summary.alerts])
    try:
        fault = webhook.post(webhook_address(config), result_of(summary, config) | {"text": text})
    except ConfigError as error:
        fault = str(error)
    if fault:
        summary.notes.append(f"The webhook could not be reached: {fault}")


def report(summary: RunSummary, config: Config) -> None:
    """Writes the run's report. Trouble with it becomes a note."""
    ledger, releases, served, traffic = Ledger(config), [], [], None
    try:
        from clickrank.runs.report import write_report
        from clickrank.runs.traffic import review_traffic

        with contextlib.suppress(ClickrankError):
            releases, served = ledger.releases(_REPORTED_RELEASES), served_history(config, ledger)
            traffic = review_traffic(config)
        write_report(summary, releases, ledger.workdir.report(summary.run_id), served, traffic)
    except Exception as error:
        _log.exception("The report could not be written")
        summary.notes.append(f"The report could not be written: {error}")
