"""`clickrank run`."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from clickrank_app import options

Override = Annotated[
    str | None, typer.Option("--override", metavar="REASON", help="Release even if the gate says no.")
]


def register(app: typer.Typer) -> None:
    app.command()(run)


def run(
    config_file: options.ConfigFile = None,
    data: options.Data = None,
    preset: options.Preset = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_of: options.AsOf = None,
    override: Override = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Train on the logs, and release the model if it passes the gate.

    With no CONFIG: Criteo's layout and the default preset. With neither CONFIG nor --data: the config
    that the work folder remembers.
    """
    from clickrank import progress, runs
    from clickrank.config import load_config
    from clickrank.errors import ClickrankError, ConfigError
    from clickrank.releases.lock import exclusive
    from clickrank_app import outcome, quiet
    from clickrank_app.interruption import on_interruption
    from clickrank_app.step_display import StepDisplay
    from pipeline.local import run_locked

    sets = [*(sets or []), *([] if override is None else [f"gate.override={override}"])]
    config = load_config(
        config_file,
        data=data,
        preset=preset,
        workdir=workdir,
        as_of=as_of,
        sets=sets,
        remembered=not (data or preset),
    )
    if not config.data.path:
        raise ConfigError("data.path: no logs are named. Pass --data PATH, or a config that sets it.")
    run_id = runs.new_run_id()

    def interrupted(signal_name: str) -> None:
        step = display.step
        display.close()
        error = ClickrankError(f"Stopped by {signal_name}. Run the same command again to go on.")
        print(f"error: {error}", file=sys.stderr)
        runs.abort(config, run_id, error, step)

    with (
        exclusive(config.workdir),
        _log_file(config.workdir, run_id) as (local_log, log),
        quiet.framework_noise_to(local_log, verbose),
        contextlib.closing(StepDisplay()) as display,
        progress.listening(display),
        on_interruption(interrupted),
    ):
        summary = run_locked(config, run_id, importing=quiet.loading_frameworks)
    quiet.leave(outcome.show(summary, config, as_json, log))


@contextlib.contextmanager
def _log_file(workdir: str, run_id: str) -> Iterator[tuple[str, str]]:
    """A local file to write, and where it will be found."""
    from clickrank import storage
    from clickrank.workdir import Workdir

    log = Workdir(workdir).log(run_id)
    with storage.uploaded(os.path.dirname(log)) as folder:
        yield os.path.join(folder, os.path.basename(log)), log
