"""`clickrank backtest`."""

from typing import Annotated

import typer

from clickrank_app.commands.experiments import Seeds
from clickrank_app.terminal import options


def register(app: typer.Typer) -> None:
    app.command()(backtest)


def backtest(
    config_file: options.ConfigFile = None,
    periods: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many of the last periods to score.")
    ] = 4,
    against: Annotated[
        str | None, typer.Option(metavar="CONFIG", help="Replay this config too, as the baseline.")
    ] = None,
    seeds: Seeds = 1,
    out: Annotated[
        str | None, typer.Option(metavar="REPORT", help="Write an HTML page to this file.")
    ] = None,
    force: options.Force = False,
    data: options.Data = None,
    preset: options.Preset = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_of: options.AsOf = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Replay scheduled runs, and score each period with the model that would have been live.

    It starts cold, in a folder of its own, and releases nothing. With --against it ends in a verdict:
    better, worse (exit 3), or cannot tell. --set changes only the first config.
    """
    from clickrank import storage
    from clickrank.config.remembered import open_config
    from clickrank.errors import InputError
    from clickrank.storage.workdir import Workdir
    from clickrank_app.backtesting import output
    from clickrank_app.experiments import output as experiment_output
    from clickrank_app.experiments import record
    from clickrank_app.experiments.sides import against_file
    from clickrank_app.terminal import quiet
    from clickrank_app.terminal.outputs import check_out, starts_like

    config = open_config(
        config_file,
        data=data,
        preset=preset,
        workdir=workdir,
        as_of=as_of,
        sets=sets,
        remembered=not (data or preset),
    )
    if seeds > 1 and not against:
        raise InputError("--seeds measures the noise of a comparison. Add --against CONFIG.")
    sides, baseline, experiment = against_file(config, against, data) if against else None, None, None
    if out:
        check_out(out, "backtest.html", starts_like(output.PAGE_START), force)
    with (
        experiment_output.working(config.workdir, verbose) as scratch,
        output.progress_display() as on_period,
    ):
        with quiet.loading_frameworks():
            from clickrank_app.backtesting.against import replay_both
            from clickrank_app.backtesting.replay import replay
        if sides:
            result, baseline, experiment = replay_both(sides, periods, seeds, scratch, on_period)
            experiment = record.save(experiment, Workdir(config.workdir))
        else:
            result = replay(config, periods, scratch, on_period).result
    if out:
        page = output.page(result, experiment)
        storage.write_bytes(storage.absolute(out), page.encode(errors="backslashreplace"))
    if as_json:
        found = result.as_json() | {"report": out}
        if experiment and baseline:
            found |= {"verdict": experiment.verdict, "comparison": experiment.as_json()}
            found |= {"against": baseline.as_json()}
        options.print_json(found)
    else:
        output.print_table(result)
        if experiment:
            print()
            experiment_output.print_result(experiment)
    raise typer.Exit(experiment.exit_code if experiment else 0)
