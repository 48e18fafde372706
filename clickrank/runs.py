"""Keeps each run's summary, and ends a run: its verdict, its report and the webhook."""

import contextlib
import json
import logging
import time
import urllib.request
import uuid
from datetime import UTC, datetime
from typing import Any

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import EXIT_HELD, ClickrankError, HeldError
from clickrank.plan import Plan
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.stored import DamagedError
from clickrank.summary import RunSummary, Status
from clickrank.workdir import Workdir

_log = logging.getLogger(__name__)


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"


def open_summary(config: Config, run_id: str) -> RunSummary:
    """The run's stored summary, or a new one."""
    try:
        return RunSummary.load(Workdir(config.workdir).summary(run_id))
    except FileNotFoundError:
        # A webhook's address is its password, and reports get passed around.
        settings = config.model_dump(mode="json", exclude={"release": {"webhook"}})
        return RunSummary(run_id=run_id, started=datetime.now(UTC), config=settings)


def summaries(workdir: Workdir) -> list[RunSummary]:
    """Of every run that left a readable one, oldest first."""
    found = []
    for run_id in storage.children(workdir.runs):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, DamagedError):
            found.append(RunSummary.load(workdir.summary(run_id)))
    return sorted(found, key=lambda summary: summary.started)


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
        "rows": summary.rows,
        "metrics": summary.metrics,
        "baseline_version": summary.baseline_version,
        "warm_start": summary.warm_start,
        "carried_over": summary.training.carried_over if summary.training else None,
        "days": [day.model_dump(include={"name", "role", "rows", "parsed"}) for day in summary.days],
        "steps": summary.steps,
        "reused": summary.reused,
        "seconds": summary.seconds,
        "notes": summary.notes,
    }


def conclude(summary: RunSummary, config: Config) -> None:
    """Stores the verdict and tells of it. Trouble with the telling never changes the verdict."""
    from clickrank.report import write_report

    workdir = Workdir(config.workdir)
    summary.seconds = round((datetime.now(UTC) - summary.started).total_seconds(), 2)
    if config.release.webhook and summary.status != "unchanged":
        _notify(config.release.webhook, summary, config)
    try:
        summary.save(workdir.summary(summary.run_id))
        releases = []
        with contextlib.suppress(ClickrankError):
            releases = Ledger(config).releases()
        write_report(summary, releases, workdir.report(summary.run_id))
    except Exception as error:
        _log.exception("The report could not be written")
        summary.notes.append(f"The report could not be written: {error}")


def decide(summary: RunSummary, status: Status, reasons: list[str] | None = None) -> None:
    summary.status, summary.reasons = status, reasons or []
    summary.exit_code = {"held": EXIT_HELD, "failed": 1}.get(status, 0)


def blame(summary: RunSummary, step: str | None, error: BaseException) -> None:
    """Gives the run the verdict that `error` calls for."""
    decide(summary, "held" if isinstance(error, HeldError) else "failed", [_cause(error)])
    summary.failed_step = step if summary.status == "failed" else None
    summary.exit_code = error.exit_code if isinstance(error, ClickrankError) else 1


def abort(config: Config, run_id: str, error: BaseException, step: str | None = None) -> RunSummary:
    """Ends a run that `error` has cut short, unless one of its steps already has."""
    summary = open_summary(config, run_id)
    if summary.status == "running":
        blame(summary, step, error)
        conclude(summary, config)
    elif summary.status != "failed":  # What came after the verdict failed: a user's own component, say.
        summary.notes.append(f"After the verdict: {_cause(error)}")
        summary.exit_code = summary.exit_code or 1
    return summary


def _cause(error: BaseException) -> str:
    if isinstance(error, ClickrankError):
        return str(error)
    # Beam and TensorFlow put a whole traceback into the message, with the cause last.
    return (str(error).strip().splitlines() or [type(error).__name__])[-1]


def begin(summary: RunSummary, plan: Plan) -> None:
    """Enters the plan's choices. If there is nothing to do, that is the verdict."""
    summary.fingerprints, summary.notes = plan.fingerprints, list(plan.notes)
    summary.warm_start = plan.warm_start
    if plan.baseline:
        summary.baseline_version = plan.baseline.version
        if plan.unchanged:
            _adopt(summary, plan.baseline, plan.config)


def _adopt(summary: RunSummary, live: Release, config: Config) -> None:
    """For a run whose work is already live: takes over the figures of the run that did it."""
    workdir = Workdir(config.workdir)
    decide(summary, "unchanged")
    summary.version = live.version
    try:
        earlier = RunSummary.load(workdir.summary(live.run_id))
    except (FileNotFoundError, DamagedError):
        return
    for field in ("data_checks", "tables", "training", "evaluation", "gate", "baseline_version"):
        setattr(summary, field, getattr(earlier, field))
    summary.days = [day.model_copy(update={"parsed": False}) for day in earlier.days]
    if earlier.status != "released":  # It was cut off during its push, which this run has finished.
        for finished in (earlier, summary):
            decide(finished, "released")
            finished.version, finished.failed_step = live.version, None
        earlier.save(workdir.summary(earlier.run_id))
        storage.remove(workdir.report(earlier.run_id))


def _notify(url: str, summary: RunSummary, config: Config) -> None:
    text = " ".join([f"{config.name}: {summary.status}.", *summary.reasons])
    body = json.dumps(result_of(summary, config) | {"text": text}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    for pause in (0, 0.5, 2):
        time.sleep(pause)
        try:
            urllib.request.urlopen(request, timeout=5).close()
            return
        except Exception as error:
            fault = str(error).replace(url, "its address")
    summary.notes.append(f"The webhook could not be reached: {fault}")
