"""`clickrank score`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.errors import InputError
from clickrank_app.terminal.options import ConfigOption, Data, Force, Json, Sets, Verbose, Workdir, print_json

if TYPE_CHECKING:
    from clickrank_app.scoring.totals import ScoringTotals

_METRICS = {"auc": "AUC", "log_loss": "log loss", "calibration": "calibration", "rmse": "RMSE"}


def register(app: typer.Typer) -> None:
    app.command()(score)


def score(
    out: Annotated[str, typer.Option(metavar="FILE", help="Where the scores go: .csv, .csv.gz or .parquet.")],
    path: Annotated[
        str | None, typer.Argument(metavar="PATH", help="A log, a glob or a folder.", show_default=False)
    ] = None,
    version: Annotated[
        int | None, typer.Option(metavar="N", help="The release that scores. The default is the live one.")
    ] = None,
    keys: Annotated[
        list[str] | None,
        typer.Option("--key", metavar="NAME", help="Also copy this column to the scores. Repeatable."),
    ] = None,
    force: Force = False,
    workdir: Workdir = None,
    config_file: ConfigOption = None,
    data: Data = None,
    sets: Sets = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Score a log: a click probability for each row, in the log's order."""
    from clickrank.config.remembered import open_config
    from clickrank.releases.figures import load_figures
    from clickrank.releases.ledger import Ledger
    from clickrank_app.scoring.job import plan_job, run_job
    from clickrank_app.terminal.progress_bar import progress_bar
    from clickrank_app.terminal.quiet import framework_noise_to

    if not (log := path or data) or (path and data):
        raise InputError("Name one log to score: clickrank score PATH --out FILE.")
    config = open_config(config_file, workdir=workdir, sets=sets)
    ledger = Ledger(config)
    release = ledger.require_live() if version is None else ledger.get(version)
    told = [item.partition("=")[0].strip().removeprefix("data.") for item in sets or ()]
    with framework_noise_to(None, verbose), progress_bar("Scoring"):
        job = plan_job(config, ledger.model_dir(release), log, out, keys or (), told, force)
        totals = run_job(job)
    totals.warnings.update(totals.blank_columns(load_figures(job.model_dir, ledger.archive(release))))
    _warn(totals)
    if as_json:
        counts = {"rows": totals.rows, "bad_rows": totals.bad_rows, "labelled_rows": totals.labelled_rows}
        found = {"metrics": totals.metrics, "labels": totals.by_label, "warnings": totals.warnings}
        print_json({"version": release.version, "out": job.out, **counts, **found})
        return
    print(f"Scored {totals.rows:,} rows with version {release.version} into {out}.")
    for at, (label, metrics) in enumerate(totals.by_label.items()):
        figures = [
            f"{words} {metrics[key]:.4f}" for key, words in _METRICS.items() if metrics.get(key) is not None
        ]
        if figures:
            print(f"{label if at else f'On {totals.labelled_rows:,} labelled rows'}: {', '.join(figures)}.")


def _warn(totals: "ScoringTotals") -> None:
    for message, count in totals.warnings.items():
        print(f"warning: {message} (count: {count:,}).", file=sys.stderr)
    if first := totals.first_bad:
        print(
            f"warning: {totals.bad_rows:,} of {totals.rows + totals.bad_rows:,} rows are bad "
            "and have no score; "
            f"the error column says why. The first is {first.file}:{first.line}: {first.reason}.",
            file=sys.stderr,
        )
