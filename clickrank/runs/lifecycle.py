"""The record of a run: it starts, each step adds a result of its own, and the first verdict ends it."""

import contextlib
import logging
import uuid
from datetime import UTC, datetime
from typing import Any

from clickrank import storage
from clickrank.config import Config
from clickrank.config.remembered import upgrade_work_folder
from clickrank.errors import ClickrankError, ConfigError, HeldError
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.runs import announcement, health
from clickrank.runs.summary import RunSummary, StepResult
from clickrank.storage.documents import DamagedError
from clickrank.storage.workdir import Workdir

_log = logging.getLogger(__name__)
_RECENT_RUNS = 20
_FULL_DISK = ("No space left on device", "Disk quota exceeded", "disk is full")
_ORDER = ("Plan", "ExampleGen", "DataChecks", "Transform", "Tuner", "Trainer", "Evaluator", "Pusher", "Stop")


class UnstoredVerdictError(ClickrankError):
    """A run has ended, and its summary could not be written. The error carries it to the runner."""

    summary: RunSummary | None = None


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"


def new_summary(config: Config, run_id: str) -> RunSummary:
    settings = config.model_dump(mode="json", exclude={"origins": True, "code": {"sources"}})
    return RunSummary(run_id=run_id, started=datetime.now(UTC), config=settings)


def start(config: Config, run_id: str) -> None:
    """Notes that the run has begun, unless it has been noted."""
    if not storage.is_file(uri := Workdir(config.workdir).summary(run_id)):
        new_summary(config, run_id).save(uri)
        with contextlib.suppress(ConfigError):  # A run that was given its config needs no saved one.
            upgrade_work_folder(config.workdir)


def open_summary(workdir: Workdir, run_id: str) -> RunSummary:
    """The run's stored summary. That of a run with no verdict holds the results so far."""
    summary = RunSummary.load(workdir.summary(run_id))
    return _fold(summary, _results(workdir, run_id)) if summary.status == "running" else summary


def summaries(workdir: Workdir) -> list[RunSummary]:
    """Of every run that left a readable one, oldest first."""
    found = []
    for run_id in storage.children(workdir.runs):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, DamagedError):
            found.append(open_summary(workdir, run_id))
    return sorted(found, key=lambda summary: summary.started)


def record(config: Config, run_id: str, result: StepResult, now: datetime | None = None) -> RunSummary:
    """Stores a step's result, in place of any from an earlier attempt. One with a verdict ends the run."""
    workdir = Workdir(config.workdir)
    first = RunSummary.load(workdir.summary(run_id))
    results = _results(workdir, run_id) | {result.step: result}
    blank = RunSummary(run_id=run_id, started=first.started, config=first.config)
    summary = _fold(blank, results)
    if result.status == "running":
        result.save(_uri(workdir, run_id, result.step))
        if first.failed_step == result.step and "Stop" not in results:  # A cloud task's retry got through.
            blank.save(workdir.summary(run_id))
    elif ("Stop" not in results or result.status == "released") and not conclude(summary, config, now):
        error = UnstoredVerdictError(f"{workdir.summary(run_id)} cannot be written. Is the disk full?")
        error.summary = summary
        raise error
    return summary


def conclude(summary: RunSummary, config: Config, now: datetime | None = None) -> bool:
    """Announces and stores the verdict, and returns whether it was stored. No fault here changes it."""
    summary.seconds = summary.seconds or round((datetime.now(UTC) - summary.started).total_seconds(), 2)
    with contextlib.suppress(OSError, ClickrankError):
        ledger = Ledger(config)
        earlier = [run for run in health.last_runs(ledger) if run.run_id != summary.run_id]
        summary.ages = health.live_ages(config, ledger, now)
        summary.alerts = summary.alerts + health.alerts(config, ledger, [*earlier, summary], now)
    announcement.notify(summary, config)
    announcement.report(summary, config)
    try:
        summary.save(Workdir(config.workdir).summary(summary.run_id))
    except OSError:
        _log.exception("The summary could not be stored")
        return False
    return True


def failure(error: BaseException, step: str | None = None) -> StepResult:
    """The verdict that `error` calls for."""
    cause = str(error)
    if not isinstance(error, ClickrankError):
        # Beam and TensorFlow put a whole traceback into the message, with the cause last.
        cause = (cause.strip().splitlines() or [type(error).__name__])[-1]
        if any(words in str(error) for words in _FULL_DISK):
            cause += "\nThe disk is full. Free some space (see `clickrank prune`), and run the command again."
    return StepResult(
        step=step or "",
        status="held" if isinstance(error, HeldError) else "failed",
        reasons=[cause],
        exit_code=error.exit_code if isinstance(error, ClickrankError) else 1,
    )


def abort(config: Config, run_id: str, error: BaseException, step: str | None = None) -> RunSummary:
    """Ends a run that `error` has cut short, unless one of its steps already has.

    After a signal, steps go on for the moment that ending the process takes. They then release nothing.
    """
    workdir, result = Workdir(config.workdir), failure(error, step)
    before = new_summary(config, run_id)
    with contextlib.suppress(OSError, DamagedError):
        before = open_summary(workdir, run_id)
        StepResult().save(_uri(workdir, run_id, "Stop"))
    cause: BaseException | None = error
    while cause:  # Beam raises a copy of a step's error.
        before, cause = getattr(cause, "summary", None) or before, cause.__context__
    summary = before.plus(result)
    if before.status == "running":
        conclude(summary, config)
    return summary


def was_stopped(workdir: Workdir, run_id: str) -> bool:
    return storage.is_file(_uri(workdir, run_id, "Stop"))


def credit_interrupted_release(ledger: Ledger) -> bool:
    """Marks the run that made the live model as released. True if it was cut off before it could say so."""
    live = ledger.live()
    with contextlib.suppress(FileNotFoundError, DamagedError):
        if live and (earlier := open_summary(ledger.workdir, live.run_id)).status != "released":
            earlier.plus(StepResult(status="released", version=live.origin)).save(
                ledger.workdir.summary(live.run_id)
            )
            storage.remove(ledger.workdir.report(live.run_id))
            return not live.restores
    return False


def close_killed(config: Config, run_id: str) -> None:
    """Fails the earlier runs that have no verdict. The caller holds the lock, so none of them is at work."""
    workdir = Workdir(config.workdir)
    for other in storage.children(workdir.runs)[-_RECENT_RUNS:]:
        with contextlib.suppress(OSError, ClickrankError):
            if other != run_id and (summary := open_summary(workdir, other)).status == "running":
                summary.seconds = max(round(sum(summary.steps.values()), 2), 0.01)
                reason = f"Run {other} was killed, or could not store its verdict."
                conclude(summary.plus(StepResult(status="failed", reasons=[reason])), config)


def findings_of(release: Release, workdir: Workdir) -> dict[str, Any]:
    """What the run that made the release has found, for the summary of a run that has nothing new."""
    names = ("data_checks", "tables", "training", "evaluation", "gate", "baseline_version", "quarantined")
    with contextlib.suppress(FileNotFoundError, DamagedError):
        earlier = open_summary(workdir, release.run_id)
        days = [day.model_copy(update={"parsed": False}) for day in earlier.days]
        return {name: getattr(earlier, name) for name in names} | {"days": days}
    return {}


def _uri(workdir: Workdir, run_id: str, step: str) -> str:
    return storage.join(workdir.run(run_id), "steps", f"{step}.json")


def _results(workdir: Workdir, run_id: str) -> dict[str, StepResult]:
    names = storage.children(storage.join(workdir.run(run_id), "steps"))
    return {step: StepResult.load(_uri(workdir, run_id, step)) for step in _ORDER if f"{step}.json" in names}


def _fold(summary: RunSummary, results: dict[str, StepResult]) -> RunSummary:
    for step in _ORDER:
        summary = summary.plus(results[step]) if step in results else summary
    return summary
