"""`clickrank backtest`."""

from typing import Annotated

import typer

from clickrank_app.terminal import options


def register(app: typer.Typer) -> None:
    app.command()(backtest)


def backtest(
    config_file: options.ConfigFile = None,
    periods: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many of the last periods to score.")
    ] = 4,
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

    It starts cold, in a folder of its own, and leaves the work folder as it is.
    """
    from clickrank import storage
    from clickrank.config import load_config
    from clickrank_app.backtesting import output
    from clickrank_app.terminal import quiet
    from clickrank_app.terminal.outputs import check_out, starts_like

    config = load_config(
        config_file,
        data=data,
        preset=preset,
        workdir=workdir,
        as_of=as_of,
        sets=sets or (),
        remembered=not (data or preset),
    )
    if out:
        check_out(out, "backtest.html", starts_like(output.PAGE_START), force)
    with quiet.framework_noise_to(None, verbose), output.progress_display() as on_period:
        with quiet.loading_frameworks():
            from clickrank_app.backtesting.replay import replay
        result = replay(config, periods, on_period)
    if out:
        storage.write_bytes(storage.absolute(out), output.page(result).encode(errors="backslashreplace"))
    if as_json:
        options.print_json(result.as_json() | {"report": out})
    else:
        output.print_table(result)
