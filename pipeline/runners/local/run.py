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
from clickrank.config.remembered import in_force, remember
from clickrank.releases.ledger import Ledger
from clickrank.runs import lifecycle
from clickrank.runs.summary import RunSummary
from clickrank.storage.locks import exclusive
from clickrank.storage.workdir import Workdir
from clickrank_steps.env import Stop
from clickrank_steps.ingest import continuing_live
from pipeline.platforms import open_platform
from pipeline.runners.local.head_start import look_ahead, parsing_meanwhile

if TYPE_CHECKING:
    from pipeline.dag import Extend

_MOST_METADATA_BYTES = 32 << 20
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
        with contextlib.suppress(Stop):
            try:
                list(config.code.functions())  # Finds a file that cannot be read.
                # Where files must first be exported, only ExampleGen can look at them.
                ahead = (
                    None
                    if config.exports_periods
                    else look_ahead(config, run_id, open_platform(config).ledger())
                )
            finally:
                if storage.can(
                    config.workdir
                ).lock:  # Without a lock, the folder's other runs may be at work.
                    lifecycle.close_killed(config, run_id)
            with importing(), parsing_meanwhile(ahead):
                from pipeline.dag import RunParameters, build_pipeline
                from pipeline.runners.local.beam_runner import execute

            with _records(workdir) as records:
                execute(build_pipeline(config, RunParameters(run_id), extend=extend, records=records))
        summary = lifecycle.open_summary(workdir, run_id)
        is_live = summary.status == "unchanged" or (
            summary.status == "released" and "Pusher" not in summary.steps
        )
        if is_live and (summary.status == "released" or not from_defaults):
            remember(continuing_live(config, Ledger(config)))
        return summary
    except Exception as error:
        _log.exception("The run stopped")
        return lifecycle.abort(config, run_id, error)


@contextlib.contextmanager
def _records(workdir: Workdir) -> Iterator[str]:
    """A folder for TFX's metadata and artifacts. No later run needs them."""
    if not storage.can(workdir.root).open_by_path:  # SQLite cannot live in a bucket.
        with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
            yield scratch
        return
    for folder in workdir.tfx_artifacts():  # Their links would keep the store's old entries on the disk.
        storage.remove(folder)
    if os.path.isfile(workdir.metadata) and os.path.getsize(workdir.metadata) > _MOST_METADATA_BYTES:
        storage.remove(workdir.metadata)
    if not _is_sound(workdir.metadata):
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
