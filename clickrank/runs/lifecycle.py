"""Keeps each run's summary, and ends a run: its verdict, its report and the webhook."""

import contextlib
import logging
import uuid
from datetime import UTC, datetime
from typing import Any

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import EXIT_HELD, ClickrankError, HeldError
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.runs import webhook
from clickrank.runs.plan import RunPlan
from clickrank.runs.summary import RunSummary, Status
from clickrank.storage.documents import DamagedError
from clickrank.storage.workdir import Workdir

_log = logging.getLogger(__name__)
_RECENT_RUNS = 20
_FULL_DISK = ("No space left on device", "Disk quota exceeded", "disk is full")

_unstored: dict[str, RunSummary] = {}
"""Verdicts by their summary's URI, until they are stored. On a full disk they never are."""
_stopped: set[str] = set()


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"


def new_summary(config: Config, run_id: str) -> RunSummary:
    # A webhook's address is its password, and reports get passed around.
    settings = config.model_dump(mode="json", exclude={"release": {"webhook"}})
    return RunSummary(run_id=run_id, started=datetime.now(UTC), config=settings)


def open_summary(config: Config, run_id: str) -> RunSummary:
    """The run's stored summary, or a new one."""
    uri = Workdir(config.workdir).summary(run_id)
    try:
        return _unstored.get(uri) or RunSummary.load(uri)
    except FileNotFoundError:
        return new_summary(config, run_id)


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
        "failed_step": summary.failed_step,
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


def conclude(summary: RunSummary, config: Config) -> bool:
    """Tells of the verdict, and returns whether it was stored. Trouble with either never changes it."""
    workdir = Workdir(config.workdir)
    uri = workdir.summary(summary.run_id)
    _unstored[uri] = summary
    summary.seconds = summary.seconds or round((datetime.now(UTC) - summary.started).total_seconds(), 2)
    notify(summary, config)
    try:
        _write_report(summary, config)
    except Exception as error:
        _log.exception("The report could not be written")
        summary.notes.append(f"The report could not be written: {error}")
    try:
        summary.save(uri)
    except OSError:
        _log.exception("The summary could not be stored")
        return False
    _unstored.pop(uri, None)
    return True


def _write_report(summary: RunSummary, config: Config) -> None:
    from clickrank.runs.report import write_report

    releases = []
    with contextlib.suppress(ClickrankError):
        releases = Ledger(config).releases()
    write_report(summary, releases, Workdir(config.workdir).report(summary.run_id))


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
    try:
        summary = open_summary(config, run_id)
    except (OSError, DamagedError):
        summary = new_summary(config, run_id)
    if summary.status == "running":
        blame(summary, step, error)
        conclude(summary, config)
    elif summary.status != "failed":
        note_after_verdict(summary, error)
    return summary


def stop(run_id: str) -> None:
    """For a signal. Steps go on for the moment that ending the process takes, and must release nothing."""
    _stopped.add(run_id)


def was_stopped(run_id: str) -> bool:
    return run_id in _stopped


def note_after_verdict(summary: RunSummary, error: BaseException) -> None:
    """For a fault that cannot undo the verdict: in a user's own component, say."""
    summary.notes.append(f"After the verdict: {_cause(error)}")
    summary.exit_code = summary.exit_code or 1


def close_killed(config: Config, run_id: str) -> None:
    """Fails the earlier runs that have no verdict. The caller holds the lock, so none of them is at work."""
    workdir = Workdir(config.workdir)
    for other in storage.children(workdir.runs)[-_RECENT_RUNS:]:
        with contextlib.suppress(OSError, ClickrankError):
            summary = RunSummary.load(workdir.summary(other))
            if summary.status == "running" and other != run_id:
                last_sign = storage.stat(workdir.summary(other)).modified
                summary.seconds = max(round(last_sign - summary.started.timestamp(), 2), 0.01)
                decide(summary, "failed", [f"Run {other} was killed, or could not store its verdict."])
                conclude(summary, config)


def _cause(error: BaseException) -> str:
    if isinstance(error, ClickrankError):
        return str(error)
    # Beam and TensorFlow put a whole traceback into the message, with the cause last.
    cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
    if any(words in str(error) for words in _FULL_DISK):
        cause += "\nThe disk is full. Free some space (see `clickrank prune`), and run the command again."
    return cause


def begin(summary: RunSummary, plan: RunPlan) -> None:
    """Enters the plan's choices. If there is nothing to do, that is the verdict."""
    summary.fingerprints, summary.notes = plan.fingerprints, list(plan.notes)
    summary.warm_start = plan.warm_start
    if plan.baseline:
        summary.baseline_version = plan.baseline.version
        _follow(summary, plan.baseline, plan)


def _follow(summary: RunSummary, live: Release, plan: RunPlan) -> None:
    """Completes the account of the run that made `live`. A run that would repeat it takes its figures."""
    workdir = plan.workdir
    if plan.unchanged:
        decide(summary, "unchanged")
        summary.version = live.version
    try:
        earlier = RunSummary.load(workdir.summary(live.run_id))
    except (FileNotFoundError, DamagedError):
        return
    if earlier.status != "released":  # It was cut off during its push, which has been finished since.
        decide(earlier, "released")
        earlier.version, earlier.failed_step = live.origin, None
        earlier.save(workdir.summary(earlier.run_id))
        storage.remove(workdir.report(earlier.run_id))
        if plan.unchanged and not live.restores:
            decide(summary, "released")
    if plan.unchanged:
        for field in ("data_checks", "tables", "training", "evaluation", "gate", "baseline_version"):
            setattr(summary, field, getattr(earlier, field))
        summary.days = [day.model_copy(update={"parsed": False}) for day in earlier.days]


def notify(summary: RunSummary, config: Config) -> None:
    """Calls the webhook, unless the run found nothing to do."""
    url = config.release.webhook
    if not url or summary.status == "unchanged":
        return
    text = " ".join([f"{config.name}: {summary.status}.", *summary.reasons])
    if fault := webhook.post(url, result_of(summary, config) | {"text": text}):
        summary.notes.append(f"The webhook could not be reached: {fault}")
