"""Replays two configs over the same periods, and pairs the scores that each would have served."""

from collections.abc import Callable

import numpy as np

from clickrank import storage
from clickrank.errors import InputError
from clickrank.storage.parquet import read_table, write_table
from clickrank_app.backtesting.replay import Replayed, replay
from clickrank_app.backtesting.result import Backtest
from clickrank_app.experiments import statistics
from clickrank_app.experiments.record import Cost, Experiment
from clickrank_app.experiments.scratch import Scratch
from clickrank_app.experiments.sides import Sides, with_seed


def replay_both(
    sides: Sides, count: int, seeds: int, scratch: Scratch, on_period: Callable[[int, int, str], None]
) -> tuple[Backtest, Backtest, Experiment]:
    """The candidate's and the baseline's backtests with their own seeds, and the unsaved experiment."""
    configs = [with_seed(side, seed) for seed in range(seeds) for side in (sides.candidate, sides.baseline)]
    replays: list[Replayed] = []

    def on_run(done: int, total: int, name: str) -> None:
        side = sides.baseline_name if len(replays) % 2 else "the change"
        on_period(len(replays) * total + done, len(configs) * total, f"{name}, {side}")

    for at, config in enumerate(configs):
        replays.append(replay(config, count, scratch.below(f"replay-{at}"), on_run))
    ours, theirs = replays[::2], replays[1::2]
    periods = [name for name in ours[0].scores if all(name in one.scores for one in replays)]
    experiment = Experiment(
        **vars(sides),
        kind="backtest",
        periods=periods,
        seeds=seeds,
        verdict="worse",
        reasons=[f"The gate released no model of the change, and did release one of {sides.baseline_name}."],
        candidate_cost=Cost.mean([cost for one in ours for cost in one.costs]),
        baseline_cost=Cost.mean([cost for one in theirs for cost in one.costs]),
    )
    if periods:
        experiment = _compared(experiment, ours, theirs)
    elif not all(one.scores for one in theirs):
        reason = next(one.result.start.reasons[0] for one in theirs if not one.scores)
        raise InputError(f"{sides.baseline_name} released no model, so nothing can be compared. {reason}")
    elif all(one.scores for one in ours):
        raise InputError("The two configs scored no period in common. Give both the same logs.")
    return ours[0].result, theirs[0].result, experiment


def _compared(experiment: Experiment, ours: list[Replayed], theirs: list[Replayed]) -> Experiment:
    periods, gate = experiment.periods, experiment.candidate.gate
    evaluation = statistics.over_seeds(
        [
            statistics.compare_files(
                [_sliced(uri, at) for at, name in enumerate(periods) for uri in candidate.scores[name]],
                [uri for name in periods for uri in baseline.scores[name]],
                {"period": periods},
                gate,
                experiment.candidate.code,
            )
            for candidate, baseline in zip(ours, theirs, strict=True)
        ]
    )
    evaluation.slices.sort(key=lambda piece: periods.index(str(piece.value)))
    verdict, reasons = statistics.conclude(evaluation, experiment.seeds, gate)
    for side, replayed in (("the change", ours[0]), (experiment.baseline_name, theirs[0])):
        runs = [replayed.result.start, *replayed.result.periods]
        if held := [run.name for run in runs if run.status == "held"]:
            reasons.append(f"With {side}, the run for {', '.join(held)} was held.")
    return experiment.model_copy(update={"verdict": verdict, "reasons": reasons, "evaluation": evaluation})


def _sliced(uri: str, period: int) -> str:
    """A copy of a file of scores, whose only slice is its period."""
    table, target = read_table(uri), storage.join(uri.rpartition("/")[0], "by-period", uri.rpartition("/")[2])
    table = table.drop_columns([name for name in table.column_names if name.startswith("slice_")])
    write_table(table.append_column("slice_0", [np.full(len(table), period, np.int16)]), target)
    return target
