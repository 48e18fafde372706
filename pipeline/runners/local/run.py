"""Runs the pipeline on this machine."""

import contextlib
import logging
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.config.load import remember
from clickrank.runs import lifecycle
from clickrank.runs.plan import make_plan
from clickrank.runs.summary import RunSummary
from clickrank.storage.locks import exclusive
from clickrank.storage.workdir import Workdir
from components.ledger import open_ledger
from transforms.logs import plan_chunks

if TYPE_CHECKING:
    from pipeline.dag import Extend

_log = logging.getLogger(__name__)


def run(config: Config, *, extend: "Extend | None" = None) -> RunSummary:
    """Runs the pipeline once, and returns its summary, whether it released, was held or failed."""
    with exclusive(config.workdir):
        return run_locked(config, lifecycle.new_run_id(), extend=extend)


def run_locked(
    config: Config,
    run_id: str,
    *,
    extend: "Extend | None" = None,
    importing: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext,
    from_defaults: bool = False,
) -> RunSummary:
    """`run` for a caller that holds the work folder's lock. The frameworks load inside `importing`.

    A config that was made `from_defaults` replaces the remembered one only by releasing a model.
    """
    summary = lifecycle.new_summary(config, run_id)
    try:
        summary.save(Workdir(config.workdir).summary(run_id))
        _look_ahead(config, summary)
        if summary.status == "running":
            with importing():
                from pipeline.dag import RunParameters, build_pipeline
                from pipeline.runners.local.beam_runner import execute
            with _records(Workdir(config.workdir)) as records:
                execute(build_pipeline(config, RunParameters(run_id), extend=extend, records=records))
            return lifecycle.open_summary(config, run_id)
        if summary.status == "released" or not from_defaults:
            remember(config)
    except Exception as error:
        _log.exception("The run stopped")
        return lifecycle.abort(config, run_id, error)
    lifecycle.conclude(summary, config)
    return summary


def _look_ahead(config: Config, summary: RunSummary) -> None:
    """Finds a wrong log, or that there is nothing to do, without the wait for TensorFlow."""
    try:
        plan = make_plan(config, summary.run_id, open_ledger(config))
        lifecycle.begin(summary, plan)
    finally:
        if storage.can(config.workdir).lock:  # A bucket has no lock, so its other runs may be at work.
            lifecycle.close_killed(config, summary.run_id)
    if not plan.unchanged:
        plan_chunks(plan.sources[-1].files[0].uri, config.data)


@contextlib.contextmanager
def _records(workdir: Workdir) -> Iterator[str]:
    """A folder for TFX's metadata and artifacts. They tell of past runs, and no later run needs them."""
    if not storage.can(workdir.root).open_by_path:  # SQLite cannot live in a bucket.
        with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
            yield scratch
        return
    if not _is_sound(workdir.metadata):
        # Artifacts are numbered by the metadata, so a new count would run into the old ones.
        storage.remove(workdir.pipeline_root)
        storage.remove(workdir.metadata + "-journal")
        if os.path.exists(workdir.metadata):
            os.replace(workdir.metadata, workdir.metadata + ".damaged")
            progress.current().message(f"{workdir.metadata} is damaged. It was set aside for a new one.")
    yield workdir.root


def _is_sound(metadata: str) -> bool:
    if not (os.path.exists(metadata) and os.path.getsize(metadata)):
        return False
    try:
        with contextlib.closing(sqlite3.connect(metadata)) as database:
            return database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return False
        raise
