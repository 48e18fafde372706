"""`schedule apply|list|pause|resume|delete`: recurring runs on Vertex AI or Kubeflow."""

import dataclasses
import pkgutil
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank_app.terminal import kubeflow, options
from clickrank_app.terminal.cloud_webhook import share_webhook
from clickrank_app.terminal.vertex_spec import compiled, tell

if TYPE_CHECKING:
    from pipeline.runners.timetables import Scheduled

_ACTIONS = {
    "list": ("every_model", "List the schedules of every clickrank model in the project and region."),
    "pause": ("pause", "Start no more runs until `resume`. A run that has started goes on."),
    "resume": ("resume", "Start runs again. Those that were missed are not made up for."),
    "delete": ("delete", "Delete the model's schedule. Its releases and endpoint stay."),
}


def commands() -> typer.Typer:
    app = typer.Typer(help="Run the pipeline on Vertex AI or Kubeflow by a timetable.", no_args_is_help=True)
    app.command()(apply)
    for name in _ACTIONS:
        app.command(name, help=_ACTIONS[name][1])(_act)
    return app


def apply(
    config_file: options.ConfigFile = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the schedule; send nothing.")] = False,
    target: kubeflow.Target = None,
    data: options.Data = None,
    preset: options.Preset = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Create the model's schedule from vertex.schedule or kubeflow.cron, or bring it up to date."""
    from clickrank.config import load_config
    from pipeline.runners.vertex.readiness import require_ready

    config = load_config(
        config_file, data=data, preset=preset, workdir=workdir, sets=sets or (), remembered=True
    )
    if kubeflow.is_meant(config, target):
        kubeflow.apply(config, dry_run, as_json, verbose)
        return
    require_ready(config)

    from pipeline.runners.vertex import jobs, schedules

    times = schedules.timetable(config)
    wanted = schedules.describe(config, compiled(config, verbose))
    if dry_run:
        tell("Next runs: " + ", ".join(map(_local, schedules.next_runs(times, datetime.now(UTC)))))
        options.print_json(jobs.as_sent(wanted))
        return
    share_webhook(config, "vertex")
    change, schedule = schedules.Schedules(config).apply(wanted, tell)
    upcoming = schedules.next_runs(times, datetime.now(UTC)) if schedule.state == "active" else []
    if as_json:
        ticks = [tick.isoformat() for tick in upcoming]
        options.print_json(dataclasses.asdict(schedule) | {"change": change, "next_runs": ticks})
        return
    print(f"Schedule {schedule.id} of {schedule.model} is {change}: {schedule.cron}")
    print("Next runs: " + ", ".join(map(_local, upcoming)) if upcoming else "It is paused.")


def _act(
    context: typer.Context,
    config_file: options.ConfigFile = None,
    target: kubeflow.Target = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    from clickrank.config import load_config

    config = load_config(config_file, workdir=workdir, sets=sets or (), remembered=True)

    client = "kubeflow.client.Kubeflow" if kubeflow.is_meant(config, target) else "vertex.schedules.Schedules"
    schedules = getattr(
        pkgutil.resolve_name(f"pipeline.runners.{client}")(config), _ACTIONS[str(context.info_name)][0]
    )()
    if as_json:
        options.print_json([dataclasses.asdict(schedule) for schedule in schedules])
    elif schedules:
        _print_table(schedules)
    else:
        tell("There is no schedule.")


def _print_table(schedules: "list[Scheduled]") -> None:
    rows = [("model", "state", "cron", "next run", "runs", "id")]
    rows += [
        (s.model, s.state, s.cron, s.next_run or "-", "-" if s.runs is None else str(s.runs), s.id)
        for s in schedules
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _local(tick: datetime) -> str:
    return f"{tick:%a %Y-%m-%d %H:%M %Z}"
