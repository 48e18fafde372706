"""The Beam pipeline that scores raw rows with one or two exports, and compares them."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.judging.metrics import comparison, grouped
from clickrank.judging.metrics.scored import scored_columns
from clickrank.judging.own_code import add_own_metrics
from clickrank.judging.results import Evaluation
from clickrank.logs.periods.parsed_log import GROUP_ROWS, ParsedLog
from clickrank.logs.periods.routing import group_hashes
from clickrank.logs.periods.sketch import row_hashes
from clickrank.logs.reader.parsed import missing_values
from clickrank.schema.counters import NEW
from clickrank.storage.parquet import read_table, write_table
from clickrank.storage.workdir import Workdir
from components.beam_options import for_each, run_beam
from transforms.loaded import is_large
from transforms.scorer import Scorer, predict_with_each

NOVELTY = ["known", "new"]
_RESULTS = TypeAdapter(dict[str, Evaluation])


class RowGroup(NamedTuple):
    """One piece of work."""

    uri: str
    group: int
    sets: tuple[str, ...]
    """The sets of rows whose figures it counts towards. Only the first is sliced."""
    counts: str | None = None
    """A file with the counts that the part's rows had in their time. Without it a model uses its own."""

    @property
    def is_as_served(self) -> bool:
        """Such rows are scored by the candidate alone, with its own counts."""
        return self.sets == ("as_served",)


def row_groups(log: ParsedLog, *sets: str, counts_dir: str | None = None) -> list[RowGroup]:
    return [
        RowGroup(uri, group, sets, counts_dir and storage.join(counts_dir, part.name))
        for uri, part in zip(log.files, log.manifest.parts, strict=True)
        for group in range(-(-part.rows // GROUP_ROWS))
    ]


@dataclass(frozen=True)
class Scoring:
    config: Config
    models: dict[str, str]
    """`candidate`, and perhaps `live`, to a SavedModel."""
    folder: str
    """Each row's scores go below it."""
    slices: dict[str, list[str]] = field(default_factory=dict)
    by_novelty: tuple[str, ...] = ()
    """Counted columns, each of which slices the rows by whether the candidate knew their token."""
    live_scores: str | None = None
    """A folder with the live model's scores, where it has had a pass of its own."""

    @property
    def all_slices(self) -> dict[str, list[str]]:
        return self.slices | {
            f"\0{name}": NOVELTY for name in self.by_novelty
        }  # No column's name holds a NUL.

    @contextlib.contextmanager
    def one_export_at_a_time(self, groups: Sequence[RowGroup], beam_args: list[str]) -> Iterator["Scoring"]:
        """A scoring for these groups whose workers need not hold two large exports.

        Where one is large, the live model scores the rows now. Small ones share a pass, which is quicker.
        """
        if "live" not in self.models or not any(map(is_large, self.models.values())):
            yield self
            return
        with Workdir(self.config.workdir).scratch_folder() as scratch:
            scoring = replace(self, live_scores=scratch)
            with run_beam(beam_args) as pipeline:
                for_each(pipeline, "Score with the live model", list(enumerate(groups)), _score_live, scoring)
            yield scoring

    def run(self, groups: Sequence[RowGroup], beam_args: list[str]) -> dict[str, Evaluation]:
        """The figures of each set of rows."""
        workdir = Workdir(self.config.workdir)
        if storage.scheme(self.folder) == storage.scheme(workdir.root):
            return self._run(groups, beam_args)
        # The artifact is a folder of this machine, which a worker may not reach. It gets no rows.
        with workdir.scratch_folder() as scratch:
            return replace(self, folder=scratch)._run(groups, beam_args)

    def _run(self, groups: Sequence[RowGroup], beam_args: list[str]) -> dict[str, Evaluation]:
        result = storage.join(self.folder, "evaluations.json")
        progress.meter.begin(len(groups), "scoring")
        with run_beam(beam_args) as pipeline:
            scored = for_each(pipeline, "Score", list(enumerate(groups)), _score, self)
            tallied = scored | "Tally" >> beam.FlatMap(_tally, self.all_slices)
            totals = beam.pvalue.AsDict(
                tallied | "Add histograms" >> beam.CombinePerKey(comparison.add_histograms)
            )
            influences = scored | "Influences" >> beam.FlatMap(_variances, self.all_slices, totals)
            variances = beam.pvalue.AsDict(influences | "Add" >> beam.CombinePerKey(sum))
            in_groups = self._in_groups(scored, len(groups))
            _ = (
                pipeline
                | "Once" >> beam.Impulse()
                | "Compare" >> beam.Map(_write, result, totals, variances, self.config, *in_groups)
            )
        found = _RESULTS.validate_json(storage.read_bytes(result))
        for name, own in found.items() if self.config.code.metrics else ():
            numbers = (at for at, group in enumerate(groups) if name in group.sets)
            tables = (read_table(_scores_uri(self.folder, at, groups[at].sets)) for at in numbers)
            add_own_metrics(own.overall, tables, self.config.code)
        for evaluation in (one for first in found.values() for one in (first, *first.labels.values())):
            pieces = evaluation.slices
            evaluation.slices = [piece for piece in pieces if piece.column in self.slices]
            counted = (piece for piece in pieces if piece.column not in self.slices)
            evaluation.tokens = [
                piece.model_copy(update={"column": str(piece.column)[1:]}) for piece in counted
            ]
        return found

    def _in_groups(self, scored: beam.PCollection, row_groups: int) -> list[beam.pvalue.AsDict]:
        """The sums behind grouped AUC and NDCG as a side input, or none for a log without groups."""
        if not self.config.group_by:
            return []
        count = -(-row_groups * GROUP_ROWS // grouped.PARTITION_ROWS)
        sums = (
            scored
            | "Deal by group" >> beam.FlatMap(_partitions, count)
            | "Gather groups" >> beam.GroupByKey()
            | "Rank in groups" >> beam.FlatMap(_group_sums, self.config.gate.ndcg_k)
            | "Add groups" >> beam.CombinePerKey(sum)
        )
        return [beam.pvalue.AsDict(sums)]


def load_fault(model_dir: str) -> str | None:
    """Why a released model cannot be loaded, if it cannot."""
    try:
        Scorer(model_dir, shared=True)
    except (ClickrankError, OSError) as error:
        return str(error).rstrip(".")
    return None


def lost_columns(scorer: Scorer, config: Config) -> list[str]:
    """The model's inputs that the config lacks, or types differently."""
    inputs = {(column.name, column.kind, column.width) for column in config.inputs.columns}
    return [
        column.name for column in scorer.columns if (column.name, column.kind, column.width) not in inputs
    ]


def read_counts(uri: str, group: int | None = None) -> np.ndarray:
    lists = read_table(uri, group=group)["counts"].combine_chunks()
    return lists.flatten().to_numpy().reshape(len(lists), -1)


def _as_it_reads(rows: pa.RecordBatch, scorer: Scorer, config: Config) -> pa.RecordBatch:
    """The rows for an older model: a column that it has lost is missing, as it would be in serving."""
    columns, lost = dict(zip(rows.schema.names, rows.columns, strict=True)), lost_columns(scorer, config)
    for column in (column for column in scorer.columns if column.name in lost):
        columns |= missing_values(column, len(rows))
    return pa.record_batch(columns) if lost else rows


def _predictions(
    rows: pa.RecordBatch, scorers: list[Scorer], counts: np.ndarray | None, config: Config
) -> list[np.ndarray]:
    """Each model's [outputs, rows]."""
    if counts is None and not any(lost_columns(scorer, config) for scorer in scorers):
        return predict_with_each(scorers, rows)
    scores = []
    for scorer in scorers:
        own = _as_it_reads(rows, scorer, config)
        if counts is None or not scorer.counters or not (layout := config.counter_layout):
            scores.append(scorer.predict(own))
        else:
            given = (
                counts
                if scorer.counters == layout
                else scorer.counters.take_from(counts, layout, scorer.counts(own))
            )
            scores.append(scorer.predict_with_counts(own, given))
    return scores


def _predict(
    piece: RowGroup, rows: pa.RecordBatch, models: dict[str, str], config: Config
) -> tuple[dict[str, list[np.ndarray | None]], np.ndarray | None]:
    """Each model's scores [rows] for each of the config's labels that it has, and the counts, if at hand."""
    scorers = [Scorer(model_dir, shared=True) for model_dir in models.values()]
    if piece.is_as_served:
        counts = None
    elif piece.counts:
        counts = read_counts(piece.counts, piece.group)
    elif scorers[0].counters and scorers[0].counters == config.counter_layout and len(scorers) == 1:
        # The two halves of the signature, since the counts are needed anyway.
        counts = scorers[0].counts(_as_it_reads(rows, scorers[0], config))
    else:
        counts = None
    predicted = zip(models, scorers, _predictions(rows, scorers, counts, config), strict=True)
    return {
        model: [None if at is None else outputs[at] for at in scorer.outputs.places(config.data.labels)]
        for model, scorer, outputs in predicted
    }, counts


def _score_live(item: tuple[int, RowGroup], scoring: Scoring) -> None:
    number, piece = item
    if scoring.live_scores and not piece.is_as_served:
        rows = read_table(piece.uri, group=piece.group).combine_chunks().to_batches()[0]
        by_label, _ = _predict(piece, rows, {"live": scoring.models["live"]}, scoring.config)
        scores = {str(at): column for at, column in enumerate(by_label["live"]) if column is not None}
        write_table(pa.table(scores), _scores_uri(scoring.live_scores, number, piece.sets))


def _score(item: tuple[int, RowGroup], scoring: Scoring) -> tuple[str, tuple[str, ...]]:
    (number, piece), config = item, scoring.config
    sets, as_served, candidate = piece.sets, piece.is_as_served, scoring.models["candidate"]
    table = read_table(piece.uri, group=piece.group).combine_chunks()
    rows = table.to_batches()[0]
    models = {"candidate": candidate} if as_served or scoring.live_scores else scoring.models
    by_label, counts = _predict(piece, rows, models, config)
    if scoring.live_scores and not as_served:
        live = read_table(_scores_uri(scoring.live_scores, number, sets))
        places = map(str, range(len(config.data.labels)))
        by_label["live"] = [live[at].to_numpy() if at in live.column_names else None for at in places]
    columns = scored_columns(config.task, table, by_label)
    if (name := config.group_by) and not as_served:
        columns["within"] = row_hashes(table.select([name])) * table[name].is_valid().to_numpy()
    if config.task.group:
        columns["group"] = np.unique(group_hashes(table, config.task, 0), return_inverse=True)[1].astype(
            np.int32
        )
    codes = [comparison.slice_codes(table[name], values) for name, values in scoring.slices.items()]
    if (
        scoring.by_novelty
        and not as_served
        and (layout := (scorer := Scorer(candidate, shared=True)).counters)
    ):
        counts = scorer.counts(_as_it_reads(rows, scorer, config)) if counts is None else counts
        codes += [
            (counts[:, layout.place((name,)).stop - 1] == NEW).astype(np.int16) for name in scoring.by_novelty
        ]
    columns |= {f"slice_{at}": code for at, code in enumerate(codes)}
    target = _scores_uri(scoring.folder, number, sets)
    write_table(pa.table(columns), target, use_dictionary=False)
    progress.meter.add(1)
    return target, sets


def _scores_uri(folder: str, number: int, sets: tuple[str, ...]) -> str:
    return storage.join(
        folder, "as_served" if sets == ("as_served",) else "predictions", f"part-{number:06d}.parquet"
    )


# Beam groups by a key's encoded bytes, and has a stable encoding for plain tuples.
def _tally(item: tuple[str, tuple[str, ...]], slices: dict[str, list[str]]) -> Iterator[tuple[Any, Any]]:
    uri, sets = item
    for key, histograms in comparison.tally(read_table(uri), _slices_of(sets[0], slices)):
        yield from (((name, *key), histograms) for name in (sets if key.column is None else sets[:1]))


def _variances(
    item: tuple[str, tuple[str, ...]], slices: dict[str, list[str]], totals: dict[Any, Any]
) -> Iterator[tuple[Any, Any]]:
    scored, sets = read_table(item[0]), item[1]
    for at, name in enumerate(sets):
        for key, squares in comparison.variances(
            scored, {} if at else _slices_of(name, slices), _of_set(totals, name)
        ):
            yield (name, *key), squares


def _partitions(item: tuple[str, tuple[str, ...]], count: int) -> Iterator[tuple[tuple[str, int], bytes]]:
    for number, rows in grouped.partitions(read_table(item[0]), count):
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), rows.schema) as writer:
            writer.write_table(rows)
        yield (item[1][0], number), sink.getvalue().to_pybytes()


def _group_sums(
    item: tuple[tuple[str, int], Iterable[bytes]], ndcg_k: int | None
) -> Iterator[tuple[Any, Any]]:
    key, pieces = item
    partition = pa.concat_tables(pa.ipc.open_stream(piece).read_all() for piece in pieces)
    yield from (((key[0], label), sums) for label, sums in grouped.group_sums(partition, ndcg_k))


def _slices_of(name: str, slices: dict[str, list[str]]) -> dict[str, list[str]]:
    return {} if name == "as_served" else slices


def _of_set(by_key: dict[Any, Any], name: str) -> dict[Any, Any]:
    return {key[1:]: value for key, value in by_key.items() if key[0] == name}


def _write(
    _start: bytes,
    uri: str,
    totals: dict[Any, Any],
    variances: dict[Any, np.ndarray],
    config: Config,
    in_groups: dict[Any, np.ndarray] | None = None,
) -> None:
    names = {key[0] for key in totals}
    found = {
        name: comparison.summarize(
            _of_set(totals, name),
            _of_set(variances, name),
            config.gate,
            {key[0]: sums for key, sums in _of_set(in_groups or {}, name).items()},
        )
        for name in names
    }
    storage.write_bytes(uri, _RESULTS.dump_json(found, indent=1))
