"""`clickrank init`."""

import shlex
from collections import Counter
from typing import Annotated

import typer

from clickrank_app.terminal.column_hints import Kinds, Label, Threshold, parse_hints, tell
from clickrank_app.terminal.options import Force, Json, Preset, Sets, Verbose, print_json


def register(app: typer.Typer) -> None:
    app.command()(init)


def init(
    path: Annotated[str, typer.Argument(metavar="PATH", help="A log, a glob or a folder.")],
    out: Annotated[str, typer.Option(metavar="CONFIG", help="The file to write.")] = "clickrank.yaml",
    label: Label = None,
    threshold: Threshold = None,
    kinds: Kinds = None,
    preset: Preset = None,
    sets: Sets = None,
    force: Force = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Write a commented config for a log."""
    from clickrank_app.profile.starter import write_config
    from clickrank_app.profile.survey import refuse_among_logs
    from clickrank_app.terminal.outputs import check_out
    from clickrank_app.terminal.progress_bar import progress_bar

    refuse_among_logs(out, path)
    check_out(out, "clickrank.yaml", lambda _: False, force)  # Even init's own config is there to be edited.
    with progress_bar("Reading"):
        hints = parse_hints(label, threshold, kinds)
        starter = write_config(path, out, hints, preset=preset, sets=sets or ())
    data, profile = starter.config.data, starter.survey.profile
    if as_json:
        columns = {column.name: column.kind for column in data.columns}
        print_json({"config": out, "rows": profile.rows, "columns": columns, "warnings": starter.warnings})
    else:
        labels = " and ".join(repr(it.name) for it in data.labels)
        inputs = ", ".join(f"{n} {kind}" for kind, n in Counter(it.kind for it in data.inputs).items())
        print(f"Wrote {out}: {profile.rows:,} rows, label {labels}, {inputs}.")
        print(f"Check the columns' kinds, then: clickrank run {shlex.quote(out)}")
    tell("note", starter.notes)
    tell("warning", starter.warnings)
