"""A backtest for people: a progress bar, a table and a page."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn
from rich.table import Table

from clickrank.judging import standing
from clickrank.judging.results import Comparison
from clickrank.runs.report import charts
from clickrank.runs.report.page import template
from clickrank_app.backtesting.result import Backtest
from clickrank_app.experiments.output import cost_in_words, judged_on
from clickrank_app.experiments.record import Experiment

PAGE_START = rb"<!DOCTYPE html>\n<!-- clickrank backtest -->"


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[int, int, str], None]]:
    """A bar on a terminal, and elsewhere a line for each run."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda done, total, name: print(f"Run {done + 1} of {total}: {name}", file=sys.stderr)
        return
    with Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda done, total, name: bar.update(task, completed=done, total=total, description=name)


def print_table(result: Backtest) -> None:
    compared = result.compared
    for line in filter(None, [standing.who_wins(compared.baselines), standing.top_pick(compared.off_policy)]):
        print(line)
    table = Table("period", "rows", "AUC", "log loss", "calibration", "served by", "then", box=None)
    for period in result.periods:
        served = period.served
        table.add_row(
            period.name,
            *_cells(served.overall if served else None),
            f"version {served.version}" if served else "nothing",
            period.status,
        )
    table.add_row("all", *_cells(result.pooled))
    if result.without_live:
        table.add_row("  without live counts", *_cells(result.without_live))
    for name, piece in compared.baselines.items():
        table.add_row(f"  baseline {name}", *_cells(piece.model_copy(update={"candidate": piece.live})))
    for piece in result.tokens:
        if piece.value == "new" or any(t.column == piece.column and t.value == "new" for t in result.tokens):
            table.add_row(f"  {piece.value} {piece.column}", *_cells(piece))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(
        table
    )
    for period in (result.start, *result.periods):
        if period.reasons:
            print(f"{period.status}: {period.name}: {period.reasons[0]}", file=sys.stderr)


def page(result: Backtest, experiment: Experiment | None = None) -> str:
    """With `experiment`, the page also holds the comparison with the baseline."""
    served = [period.served for period in result.periods if period.served]
    return template("backtest.html").render(
        result=result,
        experiment=experiment,
        judged_on=judged_on,
        cost_in_words=cost_in_words,
        served=served,
        plots=charts.served_plots(served, by_version=False),
    )


def _cells(piece: Comparison | None) -> list[str]:
    if not piece:
        return [""] * 4
    return [f"{piece.rows:,}", *("" if x is None else f"{x:.4f}" for x in piece.candidate.figures().values())]
