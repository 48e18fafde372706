"""`clickrank experiment`, `experiments` and `adopt`."""

import functools
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank_app.terminal import options

if TYPE_CHECKING:
    from clickrank.storage.workdir import Workdir

Seeds = Annotated[
    int,
    typer.Option(metavar="N", min=1, max=100, help="Train each side N times, to measure training's noise."),
]


def register(app: typer.Typer) -> None:
    for command in (experiment, experiments, adopt):
        app.command()(command)


def experiment(
    config_file: options.ConfigFile = None,
    sets: options.Sets = None,
    seeds: Seeds = 1,
    data: options.Data = None,
    preset: options.Preset = None,
    workdir: options.Workdir = None,
    as_of: options.AsOf = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Judge a change against the live model's settings: better, worse (exit 3), or cannot tell.

    The change is CONFIG, or the saved config, with each --set. Both sides train from scratch on the same
    periods, and are scored on the newest. Nothing is released or saved, and scheduled runs go on.
    """
    from clickrank.config.remembered import open_config
    from clickrank.storage.workdir import Workdir
    from clickrank_app.experiments import output, record
    from clickrank_app.experiments.sides import against_live, outside_the_recipe
    from clickrank_app.terminal import quiet

    load = functools.partial(
        open_config,
        config_file,
        data=data,
        preset=preset,
        workdir=workdir,
        as_of=as_of,
        remembered=not (data or preset),
    )
    candidate, unchanged = load(sets=sets), load()
    sides = against_live(candidate, unchanged)
    if shared := ", ".join(outside_the_recipe(candidate, unchanged)):
        print(f"note: Both sides get {shared}. To judge that, use `backtest --against`.", file=sys.stderr)
    with output.working(sides.candidate.workdir, verbose) as scratch, output.showing_steps():
        with quiet.loading_frameworks():
            from clickrank_app.experiments.comparing import conduct, prepare
        result = conduct(sides, seeds, scratch, prepare(scratch, sides.baseline))
    result = record.save(result, Workdir(sides.candidate.workdir))
    if as_json:
        options.print_json(result.as_json())
    else:
        output.print_result(result)
    raise typer.Exit(result.exit_code)


def experiments(
    out: Annotated[
        str | None, typer.Option(metavar="REPORT", help="Write an HTML page that compares them.")
    ] = None,
    force: options.Force = False,
    mlflow: Annotated[
        str | None, typer.Option(metavar="URI", help="Send the new ones to this MLflow tracking store.")
    ] = None,
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """List the experiments, with what each changed and its verdict."""
    from clickrank import storage
    from clickrank_app.experiments import mlflow_runs, output, record
    from clickrank_app.terminal.outputs import check_out, starts_like

    folder = _work_folder(config_file, workdir)
    found = record.load_all(folder)
    if out:
        check_out(out, "experiments.html", starts_like(output.PAGE_START), force)
        storage.write_bytes(storage.absolute(out), output.page(found).encode(errors="backslashreplace"))
    if mlflow:
        print(f"Sent {len(mlflow_runs.send(found, mlflow))} new experiment(s) to MLflow.", file=sys.stderr)
    if as_json:
        options.print_json([one.as_json() for one in found])
    elif found:
        output.print_list(found)
    else:
        print(f"{folder.root} has no experiment yet.", file=sys.stderr)


def adopt(
    number: Annotated[int, typer.Argument(metavar="ID", help="As `clickrank experiments` lists it.")],
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Make later runs train with an experiment's settings.

    They override your config file until you change the same key there. Nothing is released: the next run
    trains with them, and its model must pass the gate.
    """
    from clickrank.config.recipes import as_settings
    from clickrank_app.experiments import adoption, record

    folder = _work_folder(config_file, workdir)
    done = adoption.adopt(record.load(folder, number), folder, config_file)
    for note in done.notes:
        print(f"note: {note}", file=sys.stderr)
    if as_json:
        changes = {change.key: {"from": change.before, "to": change.after} for change in done.changes}
        found = {"changes": changes, "settings": as_settings(done.changes, done.config), "notes": done.notes}
        return options.print_json({"id": number, **found, "remembered": True})
    if not done.changes:
        return print(f"The settings of experiment {number} are in force already.")
    lines = [f"  {change}" for change in done.changes]
    return print(f"Later runs train with the settings of experiment {number}:", *lines, sep="\n")


def _work_folder(config_file: str | None, workdir: str | None) -> "Workdir":
    from clickrank import storage
    from clickrank.config.load import read_settings
    from clickrank.errors import InputError
    from clickrank.storage.workdir import Workdir

    folder = Workdir(read_settings(config_file, workdir=workdir).workdir)
    if not any(map(storage.children, (folder.experiments, folder.runs, folder.ledger))):
        raise InputError(f"{folder.root} is no work folder: nothing has run there. Pass --workdir DIR.")
    return folder
