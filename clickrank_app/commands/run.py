"""`clickrank run`."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clickrank.errors import ClickrankError, ConfigError
from clickrank_app.terminal import options
from clickrank_app.terminal.parsing import Command

if TYPE_CHECKING:
    from clickrank.config import Config
    from clickrank.runs.summary import RunSummary

_MOST_LISTED = 20
Override = Annotated[
    str | None, typer.Option("--override", metavar="REASON", help="Release even if the gate says no.")
]


class _RunCommand(Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A scheduler that asked for JSON gets it for a wrong option too."""
        as_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if as_json and getattr(error, "exit_code", None):
                print_failure(ConfigError(str(error)))
            raise


def register(app: typer.Typer) -> None:
    app.command(cls=_RunCommand)(run)


def run(
    config_file: options.ConfigFile = None,
    data: options.Data = None,
    preset: options.Preset = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_of: options.AsOf = None,
    override: Override = None,
    once: Annotated[bool, typer.Option("--once", help="Do not save this run's settings.")] = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Train on the logs, and release the model if it passes the gate.

    Without CONFIG, the run uses the settings that the work folder saved with its last release. With --data
    and no CONFIG, it expects Criteo's columns and uses the defaults.
    """
    from clickrank_app.terminal.interruption import on_interruption

    sets = [*(sets or []), *([] if override is None else [f"gate.override={override}"])]
    sets += ["once=true"] * once

    def stopped(signal_name: str) -> None:
        print(f"error: {_stopped(signal_name)}", file=sys.stderr, flush=True)
        if as_json:
            print_failure(_stopped(signal_name))

    with on_interruption(stopped):
        from clickrank.config import Config
        from clickrank.config.load import read_settings
        from clickrank.config.remembered import in_force
        from clickrank.runs import lifecycle
        from clickrank_app.terminal import outcome, quiet

        config, run_id = None, lifecycle.new_run_id()
        try:
            settings = read_settings(
                config_file,
                data=data,
                preset=preset,
                workdir=workdir,
                as_of=as_of,
                sets=sets,
                remembered=not (data or preset),
            )
            config = Config.model_construct(**dict(settings))  # For the webhook, if the checks below fail.
            if not (config := in_force(settings)).data.path:
                raise ConfigError("data.path: no logs are named. Pass --data PATH, or a config that sets it.")
            before = _remembered(config.workdir)
            summary, log = _run(config, run_id, not config_file and bool(data or preset), as_json, verbose)
            summary.notes += _what_is_remembered(config, before, sets)
        except Exception as error:
            print_failure(error, config, run_id, as_json)
            raise
        quiet.leave(outcome.show(summary, config, as_json, log))


def print_failure(
    error: Exception, config: "Config | None" = None, run_id: str = "", as_json: bool = True
) -> None:
    """Tells of a run that could not begin, and so has no folder to leave a summary in."""
    from clickrank.config import Config
    from clickrank.runs import announcement, lifecycle
    from clickrank.storage.locks import BusyError

    summary = lifecycle.new_summary(config or Config(), run_id).plus(lifecycle.failure(error))
    if config and not isinstance(error, BusyError):
        announcement.notify(summary, config)
    if as_json:
        unknown = {"report": None} if config else {"report": None, "name": None}
        options.print_json(announcement.result_of(summary, config or Config()) | unknown)


def _run(
    config: "Config", run_id: str, from_defaults: bool, as_json: bool, verbose: bool
) -> tuple["RunSummary", str]:
    """The run's summary, and where its log is."""
    from clickrank import progress
    from clickrank.runs import announcement, lifecycle
    from clickrank_app.terminal import quiet
    from clickrank_app.terminal.interruption import on_interruption
    from clickrank_app.terminal.step_display import StepDisplay
    from pipeline.runners.local.run import holding, run_locked

    def interrupted(signal_name: str) -> None:
        step, error = display.step, _stopped(signal_name)
        summary = lifecycle.abort(config, run_id, error, step)
        display.close()
        print(f"error: {error}", file=stderr)
        if as_json:
            with contextlib.redirect_stdout(stdout):
                options.print_json(announcement.result_of(summary, config))

    with (
        holding(config),
        _log_file(config.workdir, run_id) as (local_log, log),
        quiet.framework_noise_to(local_log, verbose),
        contextlib.closing(StepDisplay()) as display,
        progress.listening(display),
    ):
        stdout, stderr = sys.stdout, sys.stderr  # While the frameworks load, `sys` holds the log's streams.
        with on_interruption(interrupted):
            summary = run_locked(
                config, run_id, importing=quiet.loading_frameworks, from_defaults=from_defaults
            )
    return summary, log


def _remembered(workdir: str) -> "Config | None":
    """None also if it cannot be read, which need not stop a run that was given its config."""
    from clickrank.config.remembered import remembered_config

    with contextlib.suppress(ClickrankError, OSError):
        return remembered_config(workdir)
    return None


def _what_is_remembered(config: "Config", before: "Config | None", sets: list[str]) -> list[str]:
    """A note on the settings that later runs will take from this one, if there are any."""
    from clickrank.config.recipes import differences

    if config.once or not (after := _remembered(config.workdir)):
        return []
    if before:
        settings = [str(change) for change in differences(before, after)]
    else:
        keys = (item.partition("=")[0].strip() for item in sets)
        settings = [key for key in keys if key not in ("gate.override", "window.as_of", "once")]
    if not settings:
        return []
    listed = "; ".join(settings[:_MOST_LISTED]) + "; and more" * (len(settings) > _MOST_LISTED)
    return [f"Remembered for later runs without a CONFIG: {listed}. With --once, a run remembers nothing."]


def _stopped(signal_name: str) -> ClickrankError:
    return ClickrankError(f"Stopped by {signal_name}. Run the same command again to go on.")


@contextlib.contextmanager
def _log_file(workdir: str, run_id: str) -> Iterator[tuple[str, str]]:
    """A local file to write, and where it will be found."""
    from clickrank import storage
    from clickrank.storage.workdir import Workdir

    log = Workdir(workdir).log(run_id)
    with storage.uploaded(os.path.dirname(log)) as folder:
        yield os.path.join(folder, os.path.basename(log)), log
