"""Runs the pipeline on this machine."""

import contextlib
import logging
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING

from clickrank import runs, storage
from clickrank.config import Config
from clickrank.config.load import remember
from clickrank.plan import make_plan
from clickrank.releases.lock import exclusive
from clickrank.summary import RunSummary
from clickrank.workdir import Workdir
from components.ledger import open_ledger
from transforms.logs import plan_chunks

if TYPE_CHECKING:
    from pipeline.dag import Extend

_log = logging.getLogger(__name__)


def run(config: Config, *, extend: "Extend | None" = None) -> RunSummary:
    """Runs the pipeline once, and returns its summary whether the model was released, held or the run failed."""
    with exclusive(config.workdir):
        return run_locked(config, runs.new_run_id(), extend=extend)


def run_locked(
    config: Config,
    run_id: str,
    *,
    extend: "Extend | None" = None,
    importing: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext,
) -> RunSummary:
    """`run` for a caller that holds the work folder's lock. The frameworks load inside `importing`."""
    summary = runs.open_summary(config, run_id)
    try:
        summary.save(Workdir(config.workdir).summary(run_id))
        _look_ahead(config, summary)
        if summary.status == "running":
            with importing():
                from pipeline.beam_runner import execute
                from pipeline.dag import RunParameters, build_pipeline
            # SQLite cannot live in a bucket.
            with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
                records = scratch if storage.is_remote(config.workdir) else None
                execute(build_pipeline(config, RunParameters(run_id), extend=extend, records=records))
            return runs.open_summary(config, run_id)
    except Exception as error:
        _log.exception("The run stopped")
        return runs.abort(config, run_id, error)
    runs.conclude(summary, config)
    return summary


def _look_ahead(config: Config, summary: RunSummary) -> None:
    """Finds a wrong log, or that there is nothing to do, without the wait for TensorFlow."""
    plan = make_plan(config, summary.run_id, open_ledger(config))
    runs.begin(summary, plan)
    if plan.unchanged:
        remember(config)
    else:
        plan_chunks(plan.sources[-1].files[0].uri, config.data)
