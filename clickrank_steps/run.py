"""A whole run. TFX's runners perform the same steps, one in each component."""

import contextlib
import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.runs import lifecycle, pruning
from clickrank.runs.summary import RunSummary, StepResult
from clickrank_steps.env import Env, Stop
from clickrank_steps.evaluate import evaluate
from clickrank_steps.ingest import ingest
from clickrank_steps.release import release
from clickrank_steps.review import review
from clickrank_steps.train import train
from clickrank_steps.transform import transform
from clickrank_steps.tune import tune

T = TypeVar("T")
_log = logging.getLogger(__name__)


def run_steps(config: Config, env: Env) -> RunSummary:
    """Takes the logs to a released model, unless a step stops the run. Returns its summary in any case."""
    try:
        lifecycle.start(config, env.run_id)
        step = Performer(config, env)
        plan = step("ExampleGen", ingest, config)
        dataset = step("DataChecks", review, plan)
        features = step("Transform", transform, dataset)
        study = step("Tuner", tune, dataset, features) if config.tuning.enabled else None
        candidate = step("Trainer", train, dataset, features, study)
        approval = step("Evaluator", evaluate, dataset, features, candidate)
        step("Pusher", release, dataset, candidate, approval)
    except Stop:
        pass
    except Exception as error:
        return lifecycle.abort(config, env.run_id, error)
    return lifecycle.open_summary(env.workdir, env.run_id)


class Performer:
    """Calls a step, and adds what it reports, its time and any verdict to the run's summary."""

    def __init__(self, config: Config, env: Env) -> None:
        self._config, self._env = config, env

    def __call__(self, name: str, step: Callable[..., T], *arguments: Any) -> T:
        """Raises `Stop` if the step has ended the run, and the step's own error if it has failed."""
        env, started = self._env, time.monotonic()
        env.findings.clear()
        progress.current().step_started(name)
        try:
            result = step(*arguments, env)
        except Stop as stop:
            self._record(name, started, status=stop.status, reasons=stop.reasons)
            raise
        except Exception as error:
            _log.exception("%s stopped", name)
            verdict = lifecycle.failure(error)
            self._record(name, started, **verdict.model_dump(include={"status", "reasons", "exit_code"}))
            raise error if verdict.status == "failed" else Stop(verdict.status, *verdict.reasons) from None
        self._record(name, started)
        return result

    def _record(self, name: str, started: float, **verdict: Any) -> None:
        config, env, seconds = self._config, self._env, round(time.monotonic() - started, 2)
        result = StepResult(step=name, seconds=seconds, **(env.findings | verdict))
        with contextlib.suppress(OSError):
            storage.remove(env.scratch)
        progress.current().step_ended(
            name, seconds, (result.remark or result.status) + " (reused)" * result.reused
        )
        lifecycle.record(config, env.run_id, result, env.clock())
        if result.status in ("released", "held", "waiting"):
            try:
                pruning.after_run(config, env.ledger)
            except (OSError, ClickrankError):  # The verdict stands, and the next run frees the same.
                _log.exception("The work folder could not be pruned")
