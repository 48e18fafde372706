"""The rows that judge an experiment: the newest whole periods, which neither side learns from."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from clickrank import storage
from clickrank.config import Config
from clickrank.config.counters import CountersConfig
from clickrank.judging.metrics.comparison import commonest_values, slice_codes
from clickrank.logs.periods.holdout import group_numbers
from clickrank.logs.periods.rows import Rows
from clickrank.runs.dataset import Dataset
from clickrank.storage.parquet import write_table
from clickrank_app.experiments.scratch import with_window
from clickrank_app.experiments.trial_run import TrialRun
from transforms.scorer import Scorer

_ENOUGH_CLICKS = 5000
_MOST_SLICED_COLUMNS, _MOST_VALUES = 3, 12


@dataclass(frozen=True)
class JudgingRows:
    survey: Dataset
    """Of the baseline's whole window."""
    periods: list[str]
    """Empty for a log with one period or none. The gate's own rows then judge."""
    last_trained: str | None = None

    @classmethod
    def choose(cls, baseline: Config) -> Self:
        """The newest trusted periods: a day's worth, more where clicks are few, and at most a third."""
        survey = TrialRun.reviewed(baseline).dataset
        trusted = [segments[0].period for segments in survey.by_period()]
        if len(trusted) < 2:
            return cls(survey, [])
        logs, label = [period.log for period in trusted], baseline.task.label.name
        rarer = [min(log.clicks(label), log.rows - log.clicks(label)) for log in logs]
        count = 1
        while 3 * (count + 1) <= len(trusted) and (
            count * baseline.window.hours < 24 or sum(rarer[-count:]) < _ENOUGH_CLICKS
        ):
            count += 1
        return cls(survey, [str(period.day) for period in trusted[-count:]], trusted[-count - 1].day)

    def hidden_from(self, config: Config) -> Config:
        """The config for a run that learns from none of these rows."""
        if not self.periods:
            return config
        as_of = self.last_trained if config.window.learn_newest else self.periods[0]
        # Without a time column a delay only holds whole periods back, and the survey has done that.
        delay = config.window.label_delay if config.task.time else "0s"
        return with_window(config, as_of=as_of, label_delay=delay, max_age_hours=None)

    def read_by(self, config: Config) -> list[Rows]:
        """The rows, parsed with this config's columns."""
        dataset, surveyed = self.survey, self.survey.plan.config
        if config.data != surveyed.data:
            same = config.model_copy(update={"window": surveyed.window, "counters": CountersConfig()})
            dataset = TrialRun.reviewed(same).dataset
        if not self.periods:
            return [segment.rows for segment in dataset.judged]
        return [Rows(log=p.log) for p in dataset.plan.periods if p.day in self.periods]


def choose_slices(config: Config, logs: list[Rows]) -> dict[str, list[str]]:
    """The values of each column in `gate.slices`. Without any: of the first columns that have few values."""
    sample = pa.concat_tables(log.sample for log in logs)
    few = [
        column.name
        for column in config.data.of_kind("slice") + config.data.of_kind("categorical")
        if 2 <= pc.count_distinct(sample[column.name]).as_py() <= _MOST_VALUES
    ]
    return {name: commonest_values(sample[name]) for name in config.gate.slices or few[:_MOST_SLICED_COLUMNS]}


def score(
    model_dir: str, logs: list[Rows], config: Config, slices: dict[str, list[str]], folder: str
) -> list[str]:
    """Scores the rows as a server would, and returns the files in `folder` that `compare_files` reads."""
    scorer, uris = Scorer(model_dir), list[str]()
    for rows in (piece.read() for log in logs for piece in log.pieces):
        columns = config.task.targets(rows) | {"candidate": scorer.score(rows.to_batches()[0])}
        if config.task.group:
            columns["group"] = group_numbers(rows, config.task.group.name)
        for at, (name, values) in enumerate(slices.items()):
            columns[f"slice_{at}"] = slice_codes(rows[name], values)
        uris.append(storage.join(folder, f"part-{len(uris):06d}.parquet"))
        write_table(pa.table(columns), uris[-1], use_dictionary=False)
    return uris
