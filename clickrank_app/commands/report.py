"""`clickrank report`: finds a run's report, or rebuilds it from the run's summary."""

from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.errors import InputError
from clickrank_app.terminal import options

if TYPE_CHECKING:
    from clickrank.releases.ledger import Ledger
    from clickrank.runs.summary import RunSummary

_REPORT = rb'<!DOCTYPE html>.{,999}<link rel="icon" href="data:,">\n<title>[^<]+: \w+, run '


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    workdir: options.Workdir = None,
    run: Annotated[str | None, typer.Option("--run", metavar="ID", help="This run, not the newest.")] = None,
    version: Annotated[
        int | None, typer.Option("--version", metavar="N", help="The run that trained this release.")
    ] = None,
    out: Annotated[str | None, typer.Option("--out", metavar="FILE", help="Write it to this file.")] = None,
    force: options.Force = False,
    config_file: options.ConfigOption = None,
    sets: options.Sets = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Print the path of a run's HTML report, rebuilding it if it is gone."""
    from clickrank import storage
    from clickrank.config.remembered import open_config
    from clickrank.releases.ledger import Ledger
    from clickrank.runs.health import served_history
    from clickrank.runs.report import write_report
    from clickrank.runs.traffic import review_traffic
    from clickrank_app.terminal.outputs import check_out, starts_like

    if run is not None and version is not None:
        raise InputError("Pass --run or --version, not both.")
    config = open_config(config_file, workdir=workdir, sets=sets)
    ledger = Ledger(config)
    summary = _find(ledger, run if version is None else ledger.get(version).run_id)
    kept = ledger.workdir.report(summary.run_id)
    target = kept if out is None else storage.absolute(out)
    if out is not None and target != kept:
        check_out(out, "report.html", starts_like(_REPORT), force)
    # The summary of a run that has not ended may be newer than its report.
    # So may the request log, which only the newest run's report follows.
    traffic = review_traffic(config) if run is None and version is None else None
    if summary.status == "running" or traffic or not storage.is_file(kept):
        write_report(summary, ledger.releases(), target, served_history(config, ledger), traffic)
    elif target != kept:
        storage.copy(kept, target)
    if json:
        options.print_json(
            {"report": target, "run_id": summary.run_id, "status": summary.status, "version": summary.version}
        )
    else:
        print(target)


def _find(ledger: "Ledger", run_id: str | None) -> "RunSummary":
    from clickrank.runs.lifecycle import summaries

    known = list(summaries(ledger.workdir))
    if not known:
        raise InputError(f"{ledger.workdir.root} has no run. Run `clickrank run`, or pass --workdir.")
    for summary in reversed(known):
        if run_id in (None, summary.run_id):
            return summary
    newest = ", ".join(summary.run_id for summary in known[-5:])
    raise InputError(f"There is no run {run_id!r} in {ledger.workdir.root}. The newest runs: {newest}.")
