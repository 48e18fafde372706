"""The Evaluator's Beam pipeline: scores the raw evaluation rows with both models, and compares them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.judging.metrics import comparison
from clickrank.judging.metrics.comparison import Histograms, SliceKey
from clickrank.judging.results import Evaluation
from clickrank.logs.periods.parsed_log import GROUP_ROWS, ParsedLog
from clickrank.schema.task import Task
from clickrank.storage.parquet import read_table, write_table
from components.beam_options import for_each, run_beam
from transforms.scorer import Scorer, score_with_each


@dataclass(frozen=True)
class _Scoring:
    task: Task
    models: dict[str, str]
    slices: dict[str, list[str]]
    folder: str


def evaluate(
    config: Config, beam_args: list[str], day: ParsedLog, models: dict[str, str], folder: str
) -> Evaluation:
    """`models` maps `candidate`, and perhaps `live`, to a SavedModel. Each row's scores go below `folder`."""
    slices = {name: comparison.commonest_values(day.sample[name]) for name in config.gate.slices}
    scoring = _Scoring(config.task, models, slices, folder)
    groups = [
        (uri, group)
        for uri, part in zip(day.files, day.manifest.parts, strict=True)
        for group in range(-(-part.rows // GROUP_ROWS))
    ]
    result = storage.join(folder, "evaluation.json")
    progress.meter.begin(day.rows, "scoring")
    with run_beam(beam_args) as pipeline:
        scored = for_each(pipeline, "Score", list(enumerate(groups)), _score, scoring)
        totals = beam.pvalue.AsDict(
            scored
            | "Tally" >> beam.FlatMap(_tally, slices)
            | "Add histograms" >> beam.CombinePerKey(comparison.add_histograms)
        )
        variances = (
            scored
            | "Influences" >> beam.FlatMap(_variances, slices, totals)
            | "Add" >> beam.CombinePerKey(sum)
        )
        _ = (
            pipeline
            | "Once" >> beam.Create([result])
            | "Compare" >> beam.Map(_write, totals, beam.pvalue.AsDict(variances), config)
        )
    return Evaluation.model_validate_json(storage.read_bytes(result))


def _score(item: tuple[int, tuple[str, int]], scoring: _Scoring) -> str:
    number, (uri, group) = item
    rows = read_table(uri, group=group)
    columns = scoring.task.targets(rows)
    scorers = [Scorer(model_dir, shared=True) for model_dir in scoring.models.values()]
    scores = np.hstack([score_with_each(scorers, batch) for batch in rows.to_batches()])
    columns |= zip(scoring.models, scores, strict=True)
    for at, (name, values) in enumerate(scoring.slices.items()):
        columns[f"slice_{at}"] = comparison.slice_codes(rows[name], values)
    target = storage.join(scoring.folder, "predictions", f"part-{number:06d}.parquet")
    write_table(pa.table(columns), target, use_dictionary=False)
    progress.meter.add(len(rows))
    return target


# Beam groups by a key's encoded bytes, and has a stable encoding for plain tuples.
def _tally(uri: str, slices: dict[str, list[str]]) -> Iterator[tuple[Any, Any]]:
    return ((tuple(key), histograms) for key, histograms in comparison.tally(read_table(uri), slices))


def _variances(
    uri: str, slices: dict[str, list[str]], totals: dict[SliceKey, Histograms]
) -> Iterator[tuple[Any, Any]]:
    return ((tuple(key), squares) for key, squares in comparison.variances(read_table(uri), slices, totals))


def _write(
    uri: str, totals: dict[SliceKey, Histograms], variances: dict[SliceKey, np.ndarray], config: Config
) -> None:
    storage.write_bytes(
        uri, comparison.summarize(totals, variances, config.gate).model_dump_json(indent=1).encode()
    )
