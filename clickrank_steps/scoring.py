"""Scores parsed rows with one or two exports, as a server would, and compares the two."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.judging.metrics import comparison
from clickrank.judging.metrics.baselines import add_baselines
from clickrank.judging.metrics.score_files import ScoreFile, compare_sets
from clickrank.judging.metrics.scored import BASELINE, scored_columns
from clickrank.judging.own_code import add_own_metrics
from clickrank.judging.results import CLICK_RATE, Evaluation
from clickrank.live.rows import LiveRows
from clickrank.logs.periods.holdout import group_numbers
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.periods.sketch import row_hashes
from clickrank.mapping import Stage
from clickrank.releases.record import Release
from clickrank.runs.live_inputs import as_model_reads, leaking_inputs
from clickrank.runs.periods import Period
from clickrank.runs.plan import RunPlan
from clickrank.schema.counters import NEW
from clickrank.storage.parquet import read_table, write_table
from clickrank_steps.env import Env
from clickrank_steps.item_rates import ItemRates
from clickrank_steps.learner import Model
from clickrank_steps.live_counts import live_rows
from transforms.counting.counters import KeysOf, KnownCounts

NOVELTY = ["known", "new"]
PREDICTIONS = "predictions"
AS_SERVED = "as_served"
"""The set of rows that the candidate alone scores, with the export's own counts."""
WITHOUT_LIVE = "without_live"
"""The set of rows that are scored once more without live counts, as when no feedback comes."""
_ENOUGH_ITEMS = 8
"""Fewer pieces are scored by row group, so that they keep the workers busy."""
_Scores = list[np.ndarray | None]
"""For each of the config's labels: a model's scores, if it predicts that label."""


class Work(NamedTuple):
    piece: Piece
    sets: tuple[str, ...]
    """The sets of rows whose figures it counts towards. Only the first is sliced."""
    counts: tuple[int, str] | None = None
    """The start of its period, and the folder with that time's counts. Otherwise a model uses its own."""

    @property
    def mode(self) -> str:
        """The folder of its scores."""
        return next((name for name in (AS_SERVED, WITHOUT_LIVE) if self.sets[0].endswith(name)), PREDICTIONS)


@dataclass(frozen=True)
class Scoring:
    config: Config
    load: Callable[[str], Model]
    keys_of: KeysOf
    models: dict[str, str]
    """`candidate`, and perhaps `live`, to an export."""
    folder: str
    """Each row's scores go below it."""
    withheld: dict[str, list[str]] = field(default_factory=dict)
    """For a released model: its inputs that are known to leak the label, and count as missing."""
    slices: dict[str, list[str]] = field(default_factory=dict)
    by_novelty: tuple[str, ...] = ()
    """Counted columns, each of which slices the rows by whether the candidate knew their id."""
    item_rates: ItemRates | None = None
    live_scores: str | None = None
    """A folder with the live model's scores, where it has had a pass of its own."""
    live_counts: dict[str, LiveRows] = field(default_factory=dict)
    """For each of the models that takes them."""

    @classmethod
    def of(
        cls,
        plan: RunPlan,
        env: Env,
        models: dict[str, str],
        folder: str,
        releases: Mapping[str, Release | None],
    ) -> Self:
        """`releases` has the record of each of the models that has been released."""
        config, load = plan.config, env.learner.load
        withheld = {
            name: leaking_inputs(release, load(models[name]).columns, plan)
            for name, release in releases.items()
            if release and name in models
        }
        layout = load(models["candidate"]).counters
        return cls(
            config,
            load,
            env.learner.keys_of,
            models,
            folder,
            withheld,
            {},
            layout.single_columns if layout else (),
        )

    def with_live_counts(
        self, plan: RunPlan, trusted: Sequence[Period], scored: Sequence[Period], env: Env
    ) -> Self:
        """Each model gets those of its own layout, unless the log no longer has the ids for that."""
        fields, found = scored[-1].log.sample.schema, {}
        ids = {own.name for own in fields if own.type == pa.string()}
        for name, model_dir in self.models.items():
            if (layout := self.load(model_dir).live) and plan.config.task.time and ids >= set(layout.columns):
                found[name] = live_rows(layout, plan, trusted, scored, env)
                env.report(store_keys=found[name].store_keys)
        return replace(self, live_counts=found)

    def missing_inputs(self, model: str, period: Period) -> list[str]:
        """The model's inputs that the config has dropped, and that it is scored without."""
        found, inputs = period.log.statistics, {column.name for column in self.config.graph_inputs.columns}
        return [
            column.name
            for column in self.load(self.models[model]).columns
            if column.name not in inputs
            if column.name in self.withheld.get(model, ())
            or not (column.name in found and found[column.name].present)
        ]

    def run(self, works: Sequence[Work], env: Env) -> dict[str, Evaluation]:
        """The figures of each set of rows."""
        is_few = len(works) < _ENOUGH_ITEMS
        cut = ((work, work.piece.by_row_group() if is_few else [work.piece]) for work in works)
        items = list(enumerate(work._replace(piece=piece) for work, pieces in cut for piece in pieces))
        scoring, stages = self, []
        if "live" in self.models and any(map(env.learner.is_large, self.models.values())):
            scoring = replace(
                self, live_scores=storage.join(env.scratch, "live")
            )  # No worker holds two large ones.
            stages = [Stage(_score_live, items, (scoring,))]
        progress.meter.begin(len(items), "scoring")
        files = env.map(_score, items, scoring, after=stages)
        slices = self.slices | {
            f"\0{name}": NOVELTY for name in self.by_novelty
        }  # No column's name holds a NUL.
        found = compare_sets(files, slices, self.config.gate, env.map, storage.join(env.scratch, "groups"))
        compared = [file for file in files if file.is_sliced]
        add_baselines(found, compared, self.config, env.map, storage.join(env.scratch, "baselines"))
        for name, own in found.items() if self.config.code.metrics else ():
            add_own_metrics(
                own.overall, (read_table(f.uri) for f in files if name in f.sets), self.config.code
            )
        for evaluation in (one for first in found.values() for one in (first, *first.labels.values())):
            counted = [piece for piece in evaluation.slices if piece.column not in self.slices]
            evaluation.slices = [piece for piece in evaluation.slices if piece.column in self.slices]
            evaluation.tokens = [
                piece.model_copy(update={"column": str(piece.column)[1:]}) for piece in counted
            ]
        env.report(store_keys=[env.scores.rpartition("/")[2]])
        return found

    def counts_at(self, when: tuple[int, str] | None, rows: pa.RecordBatch) -> np.ndarray | None:
        """`when` is a `Work.counts`."""
        layout = self.config.counter_layout
        return KnownCounts.before(*when, layout, self.keys_of)(rows) if when and layout else None

    def predict(self, name: str, work: Work, rows: pa.RecordBatch, counts: np.ndarray | None) -> _Scores:
        """`counts` replace the export's own."""
        model, layout = self.load(self.models[name]), self.config.counter_layout
        rows = self._inputs(name, model, rows)
        live = self.live_counts.get(name) if work.mode == PREDICTIONS else None
        rows, block = live.read(work.piece, rows) if live else (rows, None)
        if counts is None or not (model.counters and layout):
            outputs = (
                model.predict_with_counts(rows, model.counts(rows), block) if live else model.predict(rows)
            )
        elif model.counters == layout:
            outputs = model.predict_with_counts(rows, counts, block)
        else:
            counts = model.counters.take_from(counts, layout, model.counts(rows))
            outputs = model.predict_with_counts(rows, counts, block)
        return [None if at is None else outputs[at] for at in model.outputs.places(self.config.data.labels)]

    def novelty(self, rows: pa.RecordBatch, counts: np.ndarray | None) -> list[np.ndarray]:
        """For each of `by_novelty`: each row's place in `NOVELTY`."""
        if not (self.by_novelty and (layout := (model := self.load(self.models["candidate"])).counters)):
            return []
        counts = model.counts(self._inputs("candidate", model, rows)) if counts is None else counts
        return [
            (counts[:, layout.place((name,)).stop - 1] == NEW).astype(np.int16) for name in self.by_novelty
        ]

    def _inputs(self, name: str, model: Model, rows: pa.RecordBatch) -> pa.RecordBatch:
        return as_model_reads(rows, model.columns, self.config.data, self.withheld.get(name, ()))


def load_fault(model_dir: str, env: Env) -> str | None:
    """Why a released model cannot be loaded, if it cannot."""
    try:
        env.learner.load(model_dir)
    except (ClickrankError, OSError) as error:
        return str(error).rstrip(".")
    return None


def _score_live(item: tuple[int, Work], scoring: Scoring) -> None:
    (number, work), rows = item, item[1].piece.read().to_batches()[0]
    if AS_SERVED not in work.sets:
        scores = scoring.predict("live", work, rows, scoring.counts_at(work.counts, rows))
        columns = {str(at): column for at, column in enumerate(scores) if column is not None}
        write_table(pa.table(columns), f"{scoring.live_scores}/{number}.parquet")


def _score(item: tuple[int, Work], scoring: Scoring) -> ScoreFile:
    (number, work), config, table = item, scoring.config, item[1].piece.read()
    rows, is_compared = table.to_batches()[0], AS_SERVED not in work.sets
    given = scoring.counts_at(work.counts, rows)
    scores = scoring.predict("candidate", work, rows, given)
    by_model = {"candidate": scores}
    if is_compared and scoring.live_scores:
        live = read_table(f"{scoring.live_scores}/{number}.parquet")
        by_model["live"] = [
            live[str(at)].to_numpy() if str(at) in live.column_names else None for at in range(len(scores))
        ]
    elif is_compared and "live" in scoring.models:
        by_model["live"] = scoring.predict("live", work, rows, given)
    columns = scored_columns(config.task, table, by_model)
    if scoring.item_rates:
        columns.setdefault(BASELINE + CLICK_RATE, scoring.item_rates(table))
    if config.task.group:
        columns["group"] = group_numbers(table, config.task.group.name)
    if work.mode == PREDICTIONS:
        if name := config.group_by:
            columns["within"] = row_hashes(table.select([name])) * table[name].is_valid().to_numpy()
        codes = [comparison.slice_codes(table[name], values) for name, values in scoring.slices.items()]
        codes += scoring.novelty(rows, given)
        columns |= {f"slice_{at}": code for at, code in enumerate(codes)}
    uri = storage.join(scoring.folder, work.mode, f"part-{number:06d}.parquet")
    write_table(pa.table(columns), uri, use_dictionary=False)
    progress.meter.add(1)
    return ScoreFile(uri, len(table), work.sets, is_sliced=work.mode == PREDICTIONS)
