"""`clickrank inspect`."""

from typing import Annotated

import typer

from clickrank.errors import InputError
from clickrank_app.terminal.column_hints import Kinds, Label, Threshold, parse_hints, tell
from clickrank_app.terminal.options import ConfigOption, Data, Force, Json, Sets, Verbose, print_json

_PROFILE = rb'\{\s*"format_version": \d+,\s*"rows": \d+,\s*"bad_rows"'


def register(app: typer.Typer) -> None:
    app.command()(inspect)


def inspect(
    path: Annotated[
        str | None,
        typer.Argument(metavar="[PATH]", help="A log, a glob or a folder. The default is the config's."),
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Store the profile, for `synth`.")] = None,
    force: Force = False,
    config_file: ConfigOption = None,
    data: Data = None,
    label: Label = None,
    threshold: Threshold = None,
    kinds: Kinds = None,
    sets: Sets = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Profile a log: its rows, its click rate and each of its columns."""
    from clickrank import storage
    from clickrank.config.load import load_config
    from clickrank_app.profile.survey import refuse_among_logs, survey_log
    from clickrank_app.terminal.outputs import check_out, starts_like
    from clickrank_app.terminal.profile_table import print_profile
    from clickrank_app.terminal.progress_bar import progress_bar

    settings = load_config(config_file, sets=sets or ()).data
    path = path or data or settings.path
    if not path:
        raise InputError("Name a log: clickrank inspect PATH.")
    if out:
        refuse_among_logs(out, path)
        check_out(out, "profile.json", starts_like(_PROFILE), force, filter(None, [config_file]))
    with progress_bar("Reading"):
        survey = survey_log(path, settings, parse_hints(label, threshold, kinds))
    if out:
        survey.profile.save(storage.absolute(out))
    if as_json:
        print_json(survey.profile.as_json())
    else:
        print_profile(survey.profile)
    tell(
        "note",
        [f"{it.column.name}: {it.why}." for it in survey.guesses if it.column.kind == "label" and it.why],
    )
    tell("warning", survey.warnings)
