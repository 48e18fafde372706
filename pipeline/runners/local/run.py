"""Runs the pipeline on this machine."""

import contextlib
import json
import logging
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.config.remembered import in_force, remember
from clickrank.logs.reader import NoRowsError
from clickrank.releases.ledger import Ledger
from clickrank.runs import lifecycle
from clickrank.runs.periods import UnindexedError
from clickrank.runs.summary import RunSummary
from clickrank.storage.locks import exclusive
from clickrank.storage.workdir import Workdir
from pipeline.platforms import open_platform
from pipeline.runners.local.head_start import parsing_ahead
from transforms.logs import plan_chunks

if TYPE_CHECKING:
    from pipeline.dag import Extend

_log = logging.getLogger(__name__)


def run(config: Config, *, extend: "Extend | None" = None) -> RunSummary:
    """Runs the pipeline once, and returns its summary, whether it released, was held or failed."""
    with holding(config):
        return run_locked(in_force(config), lifecycle.new_run_id(), extend=extend)


@contextlib.contextmanager
def holding(config: Config) -> Iterator[None]:
    """Takes the work folder's lock, once it is sure that a run would touch no file of the user's."""
    Workdir(config.workdir).require_own()
    storage.require_sound(config.workdir)
    Ledger(config).check_serving_folder()
    with exclusive(config.workdir):
        yield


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
    workdir = Workdir(config.workdir)
    try:
        lifecycle.start(config, run_id)
        plan = None
        try:
            list(config.code.functions())  # Finds a file that cannot be read.
            # Where files must first be exported, or read for their times, ExampleGen makes the plan.
            with contextlib.suppress(UnindexedError):
                if not config.exports_periods:
                    plan = lifecycle.begin(config, run_id, open_platform(config).ledger())
        finally:
            if storage.can(config.workdir).lock:  # Without a lock, the folder's other runs may be at work.
                lifecycle.close_killed(config, run_id)
        if not (plan and plan.unchanged):
            if plan and not plan.outlives_bad_files:  # Finds a wrong log before TensorFlow loads.
                with contextlib.suppress(NoRowsError):
                    plan_chunks(plan.periods[-1].files[0].uri, plan.config.data)
            with importing(), parsing_ahead(plan) as ahead:
                from pipeline.dag import RunParameters, build_pipeline
                from pipeline.runners.local.beam_runner import execute

            parameters = RunParameters(
                run_id, plan_json=plan.model_dump_json() if plan else "", parsed_ahead=json.dumps(ahead)
            )
            with _records(workdir) as records:
                execute(build_pipeline(config, parameters, extend=extend, records=records))
        summary = lifecycle.open_summary(workdir, run_id)
        if plan and plan.unchanged and (summary.status == "released" or not from_defaults):
            remember(plan.config)
        return summary
    except Exception as error:
        _log.exception("The run stopped")
        return lifecycle.abort(config, run_id, error)


@contextlib.contextmanager
def _records(workdir: Workdir) -> Iterator[str]:
    """A folder for TFX's metadata and artifacts. They tell of past runs, and no later run needs them."""
    if not storage.can(workdir.root).open_by_path:  # SQLite cannot live in a bucket.
        with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
            yield scratch
        return
    if not _is_sound(workdir.metadata):
        # Artifacts are numbered by the metadata, so a new count would run into the old ones.
        for folder in workdir.tfx_artifacts():
            storage.remove(folder)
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
