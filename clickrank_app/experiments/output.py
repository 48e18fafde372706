"""Experiments for people: what is shown while one works, its result, their list, and their page."""

import contextlib
import shutil
import sys
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table

from clickrank import progress
from clickrank.judging.results import Comparison, Estimate
from clickrank.runs.report import figures
from clickrank.runs.report.page import template
from clickrank_app.experiments.record import Experiment
from clickrank_app.experiments.scratch import Scratch, open_scratch
from clickrank_app.experiments.statistics import CONFIDENCE, show_change
from clickrank_app.terminal import quiet
from clickrank_app.terminal.interruption import on_interruption
from clickrank_app.terminal.step_display import StepDisplay

PAGE_START = rb"<!DOCTYPE html>\n<!-- clickrank experiments -->"
_HEADLINES = {"better": "Better", "worse": "Worse", "cannot tell": "Cannot tell with these rows"}
_MOST_SLICES = 30


@contextlib.contextmanager
def working(workdir: str, verbose: bool) -> Iterator[Scratch]:
    """A scratch folder, with the frameworks kept quiet. Ctrl-C removes it and ends the command at once."""
    with open_scratch(workdir) as scratch, quiet.framework_noise_to(None, verbose):
        stderr = sys.stderr

        def stopped(signal_name: str) -> None:
            print(f"error: Stopped by {signal_name}.", file=stderr)
            shutil.rmtree(scratch.folder, ignore_errors=True)

        with on_interruption(stopped):
            yield scratch


@contextlib.contextmanager
def showing_steps() -> Iterator[None]:
    with contextlib.closing(StepDisplay()) as display, progress.listening(display):
        yield


def print_result(experiment: Experiment) -> None:
    print(f"Experiment {experiment.id}, against {experiment.baseline_name}:")
    for change in list(map(str, experiment.changes)) or ["no setting differs"]:
        print(f"  {change}")
    if evaluation := experiment.evaluation:
        print(f"\n{judged_on(experiment)}")
        table = Table("", "rows", "baseline AUC", "AUC", "AUC change", "log loss change", box=None)
        table.add_row("all", *_cells(evaluation.overall))
        for piece in evaluation.slices[:_MOST_SLICES]:
            table.add_row(f"{piece.column}={piece.value}", *_cells(piece))
        _print(table)
        if (more := len(evaluation.slices) - _MOST_SLICES) > 0:
            print(f" {more} more slices are in --json, and on the page of `clickrank experiments --out`.")
    if cost := cost_in_words(experiment):
        print(f"\n{cost}")
    print(f"\n{_HEADLINES[experiment.verdict]}.", *experiment.reasons)
    if experiment.verdict != "worse" and experiment.changes:
        print(f"To make it the recipe: clickrank adopt {experiment.id}")


def print_list(experiments: Sequence[Experiment]) -> None:
    table = Table("id", "when", "kind", "against", "verdict", "AUC change", "changed", box=None)
    for one in experiments:
        table.add_row(
            str(one.id),
            figures.moment(one.created),
            one.kind,
            one.baseline_name,
            one.verdict,
            show_change(one.evaluation.overall.auc_change) if one.evaluation else "",
            "\n".join(map(str, one.changes)) or "nothing",
        )
    _print(table)


def page(experiments: Sequence[Experiment]) -> str:
    """One page that compares them, newest first."""
    changes = [one.evaluation.overall.auc_change for one in experiments if one.evaluation]
    widest = max((max(-change.low, change.high) for change in changes if change), default=0) or 1

    def span(change: Estimate) -> tuple[str, str]:
        """Where an interval starts and how wide it is, on a scale that all share, with zero in the middle."""
        return f"{(1 + change.low / widest) / 2:.1%}", f"{(change.high - change.low) / widest / 2:.1%}"

    return template("experiments.html").render(
        experiments=experiments[::-1], span=span, judged_on=judged_on, cost_in_words=cost_in_words
    )


def judged_on(experiment: Experiment) -> str:
    periods, seeds = experiment.periods, experiment.seeds
    rows = " to ".join(dict.fromkeys([periods[0], periods[-1]])) if periods else "the log's held-out rows"
    start = "started cold and were then updated" if experiment.kind == "backtest" else "trained cold"
    noise = f"the rows and of {seeds} seeds" if seeds > 1 else "the rows"
    return (
        f"Both {start}, and are judged on {rows}. The {CONFIDENCE:.0%} intervals hold the noise of {noise}."
    )


def cost_in_words(experiment: Experiment) -> str:
    old, new = experiment.baseline_cost, experiment.candidate_cost
    if not (old and new):
        return ""
    return (
        f"Training: {figures.duration(old.training_seconds)} -> {figures.duration(new.training_seconds)}. "
        f"Parameters: {old.parameters:,.0f} -> {new.parameters:,.0f}. "
        f"Model: {old.model_bytes / 1e6:,.2f} MB -> {new.model_bytes / 1e6:,.2f} MB."
    )


def _cells(piece: Comparison) -> list[str]:
    aucs = [figures.figure(one.figures()["auc"] if one else None) for one in (piece.live, piece.candidate)]
    return [f"{piece.rows:,}", *aucs, show_change(piece.auc_change), show_change(piece.log_loss_change)]


def _print(table: Table) -> None:
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
