"""Runs the pipeline once for each period, in one process and in a scratch work folder."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator

import pyarrow as pa

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError, InputError
from clickrank.judging.metrics import comparison
from clickrank.judging.results import Evaluation
from clickrank.releases.ledger import Ledger
from clickrank.runs import lifecycle, pruning
from clickrank.runs.periods import UnindexedError, find_periods
from clickrank.runs.summary import RunSummary
from clickrank.storage.parquet import read_table
from clickrank.storage.workdir import Workdir
from clickrank_app.backtesting.result import Backtest, ReplayedPeriod
from components.evaluation import NOVELTY
from components.parsing import index, parse
from components.platform import Platform
from pipeline.runners.local.run import run_locked


@contextlib.contextmanager
def scratch_config(config: Config) -> Iterator[Config]:
    """The config in a temporary work folder, with no webhook, cloud or override."""
    with tempfile.TemporaryDirectory(prefix="clickrank-") as folder:
        yield config.model_copy(
            update={
                "workdir": folder,
                "vertex": None,
                "release": config.release.model_copy(update={"serving_dir": None, "webhook": None}),
                "gate": config.gate.model_copy(update={"override": None}),
            }
        )


def with_window(config: Config, **changes: object) -> Config:
    return config.model_copy(update={"window": config.window.model_copy(update=changes)})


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
    while True:
        try:
            return [period.day for period in find_periods(wide, Ledger(wide))[0] if period.day][-count:]
        except UnindexedError as unindexed:
            parse(unindexed.files, wide, Platform(wide).beam_args(), tolerant=True)
            index(list(unindexed.files), wide, Platform(wide).beam_args())


def replay(config: Config, count: int, on_period: Callable[[int, int, str], None]) -> Backtest:
    """Starts cold just before the last `count` periods, and then runs as each arrives.

    `on_period` gets the number of runs that have ended, the number in all, and the next period's name.
    """
    with scratch_config(config) as scratch:
        names = last_periods(scratch, count + 2)
        needed = count + (1 if config.window.learn_newest else 2)
        if len(names) < needed:
            raise InputError(
                f"--periods {count}: {config.data.path} holds {len(names)} period(s). With those that train "
                f"the first model it takes {needed}. Ask for fewer, or name a log with periods or times."
            )
        replayed, scores = [], _ServedScores(scratch)
        for done, name in enumerate(names[-count - 1 :]):
            on_period(done, count + 1, name)
            summary = run_locked(with_window(scratch, as_of=name), lifecycle.new_run_id())
            if summary.status == "failed":
                error = InputError if summary.exit_code == InputError.exit_code else ClickrankError
                raise error(f"The run for {name} failed: " + "\n".join(summary.reasons))
            served = summary.served[-1] if summary.served else None
            replayed.append(
                ReplayedPeriod(
                    served.period if served else name,
                    summary.status,
                    summary.reasons,
                    summary.seconds,
                    served,
                )
            )
            scores.take(summary)
            pruning.prune(scratch, Ledger(scratch))
        pooled = scores.pooled()
    return Backtest(
        config.name,
        replayed[0],
        replayed[1:],
        pooled.overall if pooled else None,
        pooled.slices if pooled else [],
    )


class _ServedScores:
    """Keeps each row's served score on disk, since a pooled AUC cannot be had from the periods' figures."""

    def __init__(self, config: Config) -> None:
        self._config, self._folder = config, storage.join(config.workdir, "served")
        counters = config.counter_layout.counters if config.counter_layout else ()
        self._slices = {names[0]: NOVELTY for names in counters if len(names) == 1}

    def take(self, summary: RunSummary) -> None:
        artifacts = storage.join(Workdir(self._config.workdir).pipeline_root, "DataChecks", "anomalies")
        for at, name in enumerate(name for name in storage.walk(artifacts) if "/served/predictions/" in name):
            storage.copy(
                storage.join(artifacts, name), storage.join(self._folder, f"{summary.run_id}-{at}"), link=True
            )

    def pooled(self) -> Evaluation | None:
        def tables() -> Iterator[pa.Table]:
            for name in storage.children(self._folder):
                table = read_table(storage.join(self._folder, name))
                yield table.drop_columns([name for name in table.column_names if name == "live"])

        return (
            comparison.compare(tables, self._slices, self._config.gate)
            if storage.children(self._folder)
            else None
        )
