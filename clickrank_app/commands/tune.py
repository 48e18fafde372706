"""`clickrank tune`."""

import re
from typing import Annotated

import typer

from clickrank_app.terminal import options

_MOST_TRIALS = 10_000


def register(app: typer.Typer) -> None:
    app.command()(tune)


def tune(
    config_file: options.ConfigFile = None,
    trials: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=_MOST_TRIALS, help="Most trials (tuning.trials).")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="M", help="Start no trial after this long (tuning.minutes).")
    ] = None,
    out: Annotated[str, typer.Option(metavar="CONFIG", help="The config to write.")] = "tuned.yaml",
    force: options.Force = False,
    data: options.Data = None,
    preset: options.Preset = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_of: options.AsOf = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Search the settings, judge the winner on rows that no trial saw, and write it as a config.

    After a kill, the same command goes on from the trials that had ended. Nothing is released.
    """
    from clickrank import storage
    from clickrank.config.recipes import differences, with_values
    from clickrank.config.remembered import open_config
    from clickrank.errors import InputError
    from clickrank.storage.workdir import Workdir
    from clickrank.tuning.space import search_space
    from clickrank_app.experiments import adoption, output, record, tuned_config
    from clickrank_app.experiments.sides import continuing_live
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
    config, folder = continuing_live(config), Workdir(config.workdir)
    budget = {"tuning.trials": trials or (_MOST_TRIALS if minutes else None), "tuning.minutes": minutes}
    searching = with_values(config, {key: value for key, value in budget.items() if value is not None})
    search_space(searching, continued=False)  # Finds a wrong key before TensorFlow loads.
    if storage.resolved(out) == storage.resolved(folder.config):
        raise InputError(f"--out {out} is the work folder's own config. Choose another file.")
    is_ours = starts_like(re.escape(f"# {tuned_config.HEADING}").encode())
    check_out(out, "tuned.yaml", is_ours, force, filter(None, [config_file, config.data.path]))

    with output.working(config.workdir, verbose) as scratch, output.showing_steps():
        with quiet.loading_frameworks():
            from clickrank_app.experiments import tuning
        study, experiment = tuning.tune(config, searching, scratch)
    experiment = experiment and record.save(experiment, folder)
    chosen, notes = tuned_config.tuned(config, experiment), list[str]()
    if chosen != config:
        chosen, notes = adoption.allow_cold_start(chosen)
    lines = tuned_config.account(study, experiment) + notes
    storage.write_bytes(storage.absolute(out), tuned_config.config_text(chosen, config, lines).encode())
    changes = differences(config, chosen)
    if as_json:
        return options.print_json(
            {
                "config": storage.absolute(out),
                "changes": {change.key: {"from": change.before, "to": change.after} for change in changes},
                "trials": [trial.model_dump() for trial in study.trials],
                "seconds": study.seconds,
                "experiment": experiment and experiment.as_json(),
                "notes": lines,
            }
        )
    return print(*lines, *(f"  {change}" for change in changes), f"Wrote {out}.", sep="\n")
