"""Runs the pipeline once for each period, in one process and in a scratch work folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError, InputError
from clickrank.judging.metrics import comparison
from clickrank.judging.metrics.baselines import add_baselines
from clickrank.judging.metrics.score_files import ScoreFile
from clickrank.judging.own_code import add_own_metrics
from clickrank.judging.results import AgainstBaselines, Evaluation
from clickrank.mapping import Map, Threads, inline
from clickrank.releases.ledger import Ledger
from clickrank.runs import lifecycle
from clickrank.storage.parquet import read_table
from clickrank_app.backtesting.result import Backtest, ReplayedPeriod
from clickrank_app.experiments.record import Cost
from clickrank_app.experiments.scratch import Scratch, with_window
from clickrank_app.experiments.trial_run import cost_of
from clickrank_steps.env import Env
from clickrank_steps.periods import Logs
from clickrank_steps.run import run_steps
from clickrank_steps.scoring import NOVELTY, PREDICTIONS, WITHOUT_LIVE
from components.exports import export_periods
from components.platform import Platform
from pipeline.runners.local.run import run_locked


@dataclass(frozen=True)
class Replayed:
    result: Backtest
    scores: dict[str, list[str]]
    """By period: the files with each row's served score. They go with the scratch folder."""
    costs: list[Cost]
    """Of each run that released."""


class _Replaying(Platform):
    def map(self) -> Map:
        beam = self.config.beam
        return super().map() if beam.dask or beam.args or beam.processes else Threads(self.workers)


def last_periods(config: Config, count: int) -> list[str]:
    """For each of the last `count` arrivals, oldest first: the `window.as_of` that replays it."""
    wide = with_window(
        config,
        train_days=count * config.window.hours // 24 + config.window.train_days + 1,
        learn_newest=True,
        max_age_hours=None,
    )
    if not config.task.time:  # A delay then only holds whole periods back, and each run does that by itself.
        wide = with_window(wide, label_delay="0s")
    export_periods(wide, Platform(wide).stock_beam_args())
    logs = Logs(wide, _Replaying(wide).env(lifecycle.new_run_id()))
    return logs.names()[-count:]


def replay(
    config: Config, count: int, scratch: Scratch, on_period: Callable[[int, int, str], None]
) -> Replayed:
    """Starts cold just before the last `count` periods, and then runs as each arrives.

    `on_period` gets the number of runs that have ended, the number in all, and the next period's name.
    """
    config = scratch.config(config)
    scratch.link_store("days")
    names = last_periods(config, count + 2)
    needed = count + (1 if config.window.learn_newest else 2)
    if len(names) < needed:
        raise InputError(
            f"--periods {count}: {config.data.path} holds {len(names)} period(s). With those that train "
            f"the first model it takes {needed}. Ask for fewer, or name a log with periods or times."
        )
    replayed, scores, costs, ledger = [], {}, [], Ledger(config)
    without_live = list[str]()
    for done, name in enumerate(names[-count - 1 :]):
        on_period(done, count + 1, name)
        scratch.link_store("days", "counts")  # Again, since each run frees what it has not used.
        then, env = with_window(config, as_of=name), _Replaying(config).env(lifecycle.new_run_id())
        # Only TFX can run the user's own components, whose vetoes are part of the gate.
        summary = run_locked(then, env.run_id) if config.code.components else run_steps(then, env)
        if summary.status == "failed":
            error = InputError if summary.exit_code == InputError.exit_code else ClickrankError
            raise error(f"The run for {name} failed: " + "\n".join(summary.reasons))
        served = summary.served[-1] if summary.served else None
        period = served.period if served else name
        replayed.append(ReplayedPeriod(period, summary.status, summary.reasons, summary.seconds, served))
        if served:
            scores[period] = _keep_scores(env, PREDICTIONS)
            without_live += _keep_scores(env, WITHOUT_LIVE)
        if summary.status == "released" and summary.version and summary.training:
            costs.append(cost_of(summary.training, ledger.serving.path(summary.version)))
    pooled = _pooled(config, [uri for uris in scores.values() for uri in uris])
    overall, tokens = (pooled.overall, pooled.slices) if pooled else (None, [])
    fallback = (
        comparison.compare(lambda: _tables(without_live), {}, config.gate).overall if without_live else None
    )
    labels = pooled.by_label(config.task.label.name) if pooled else {}
    result = Backtest(
        config.name,
        replayed[0],
        replayed[1:],
        overall,
        tokens,
        labels,
        fallback,
        pooled or AgainstBaselines(),
    )
    return Replayed(result, scores, costs)


def _keep_scores(env: Env, mode: str) -> list[str]:
    """Keeps each row's served score on disk, since a pooled AUC cannot be had from the periods' figures."""
    folder, kept = storage.join(env.scores, "served", mode), storage.join(env.workdir.root, "served")
    targets = {storage.join(folder, name): f"{kept}/{env.run_id}-{name}" for name in storage.children(folder)}
    storage.copy_files(targets, link=True)
    return list(targets.values())


def _pooled(config: Config, uris: list[str]) -> Evaluation | None:
    slices = dict.fromkeys(config.counter_layout.single_columns if config.counter_layout else (), NOVELTY)
    if not uris:
        return None
    pooled = comparison.compare(lambda: _tables(uris), slices, config.gate)
    add_own_metrics(pooled.overall, _tables(uris), config.code)
    files = [ScoreFile(uri, len(read_table(uri, ["label"])), ("all",)) for uri in uris]
    add_baselines({"all": pooled}, files, config, inline, storage.join(config.workdir, "served", "groups"))
    return pooled


def _tables(uris: list[str]) -> Iterator[pa.Table]:
    for table in map(read_table, uris):
        yield table.drop_columns([name for name in table.column_names if name == "live"])
