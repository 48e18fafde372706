"""One scoring job, from the path of a log to a file of scores."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.config.data import DataConfig
from clickrank.errors import InputError
from clickrank.logs import reader
from clickrank.logs.reader import Chunk
from clickrank.schema.signature import INPUTS_FILE, ModelInputs, ModelOutputs
from clickrank_app.scoring.output import check_target, output_schema, writing
from clickrank_app.scoring.plan import columns_to_read, plan_file
from clickrank_app.scoring.rows import Scored, score_chunk
from clickrank_app.scoring.totals import ScoringTotals
from clickrank_app.terminal.quiet import loading_frameworks

# Chunks travel inside the job's graph, whose size a runner limits.
_MOST_CHUNKS = 1000


@dataclass(frozen=True)
class Job:
    config: Config
    model_dir: str
    chunks: list[Chunk]
    keys: list[str]
    out: str


def _keys(data: DataConfig, chunks: list[Chunk], asked: Sequence[str]) -> list[str]:
    """Those of the config's keys that some file has, and all that were asked for."""
    found = {column.name.casefold(): column for chunk in chunks for column, _ in chunk.columns}
    for name in asked:
        column = found.get(name.casefold())
        if column is None or column.kind not in ("key", "group", "categorical"):
            raise InputError(f"--key {name}: the log has no column of ids or tokens by that name.")
    wanted = [column.name for column in data.of_kind("key")] + list(asked)
    return list(dict.fromkeys(found[name.casefold()].name for name in wanted if name.casefold() in found))


def plan_job(
    config: Config,
    model_dir: str,
    path: str,
    out: str,
    keys: Sequence[str] = (),
    told: Collection[str] = (),
    force: bool = False,
) -> Job:
    """Checks all that can be checked before the model loads. `told` names `data` keys set for this log."""
    files = reader.find_files(storage.absolute(path))
    check_target(out, files, force)
    if not storage.is_file(storage.join(model_dir, INPUTS_FILE)):
        raise InputError(f"{model_dir} was pruned or is damaged. See `clickrank releases`.")
    inputs = ModelInputs.load(storage.join(model_dir, INPUTS_FILE)).columns
    data = columns_to_read(config.data, inputs, keys)
    size = sum(storage.stat(uri).size for uri in files)
    chunk_bytes = max(config.beam.chunk_bytes, size // _MOST_CHUNKS)
    chunks = [chunk for uri in files for chunk in plan_file(uri, data, told, chunk_bytes)]
    if not chunks:
        raise InputError(f"{path} holds no rows to score.")
    return Job(config, model_dir, chunks, _keys(data, chunks, keys), storage.absolute(out))


def _scales_out(job: Job) -> bool:
    """Dataflow's workers cannot read local files."""
    config = job.config
    if config.beam.dask or any(argument.startswith("--runner") for argument in config.beam.args):
        return True
    in_reach = all(
        storage.can(uri).reach_from_cloud for uri in (config.workdir, *(c.uri for c in job.chunks))
    )
    return bool(config.vertex and config.vertex.dataflow and in_reach)


def _engine(job: Job) -> contextlib.AbstractContextManager[Callable[[int], Iterator[Scored]]]:
    if _scales_out(job):
        with loading_frameworks():
            from clickrank_app.scoring.beam import scored_on_beam

        progress.current().message(f"Scoring {len(job.chunks):,} chunks on Beam.")
        return scored_on_beam(job.config, job.chunks, job.model_dir, job.keys)
    with loading_frameworks():
        from transforms.scorer import Scorer

    scorer = Scorer(job.model_dir)
    return contextlib.nullcontext(lambda number: score_chunk(job.chunks[number], scorer, job.keys))


def _errors(rows: pa.RecordBatch, uri: str, lines_before: int) -> pa.Array:
    lines = pc.add(rows["line"], lines_before).cast(pa.string())
    file = uri.encode(errors="backslashreplace").decode()
    return pc.binary_join_element_wise(f"{file}:", lines, ": ", rows["reason"], "")


def _listed(job: Job) -> list[str] | None:
    """For a log with a row for each request: the keys that have a value for each candidate."""
    chunk = next((chunk for chunk in job.chunks if chunk.layout.requests), None)
    if not chunk or not (requests := chunk.layout.requests):
        return None
    listed = [column for column, place in chunk.columns if chunk.layout.names[place] in requests.lists]
    return [column.name for column in listed if column.kind != "group"]


def _in_shape(columns: list[pa.Array], rows: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A row for each row of the log. Where the schema has a list, it holds the candidates' values."""
    starts = np.flatnonzero(rows["opens"].to_numpy(zero_copy_only=False))
    offsets, is_bad = (
        pa.array(np.append(starts, len(rows)), pa.int32()),
        rows["reason"].take(starts).is_valid(),
    )
    shaped = [
        pa.ListArray.from_arrays(offsets, values, mask=is_bad)
        if pa.types.is_list(field.type)
        else values.take(starts)
        for values, field in zip(columns, schema, strict=True)
    ]
    return pa.record_batch(shaped, schema=schema)


def run_job(job: Job) -> ScoringTotals:
    outputs = ModelOutputs.of_export(job.model_dir)
    totals, schema = (
        ScoringTotals(job.config.data.labels, outputs),
        output_schema(job.keys, outputs.names, _listed(job)),
    )
    done, total = 0, sum(chunk.size for chunk in job.chunks)
    lines = dict.fromkeys((chunk.uri for chunk in job.chunks), 0)
    separator = job.config.data.requests.separator if job.config.data.requests else ","
    with writing(job.out, schema, separator) as write, _engine(job) as scores_of:
        for number, chunk in enumerate(job.chunks):
            before = lines[chunk.uri]
            for scored in scores_of(number):
                rows = scored.rows
                keys = [rows[f"key_{key}"] for key in range(len(job.keys))]
                scores = [rows[f"output_{at}"] for at in range(len(outputs.names))]
                write(_in_shape([*keys, *scores, _errors(rows, chunk.uri, before)], rows, schema))
                totals.add(scored, chunk.uri, before)
                lines[chunk.uri] += scored.lines
                done += scored.size
                progress.current().advanced(min(done, total), total, f"{totals.rows:,} rows")
        if not totals.rows:
            reader.check_budget(job.config.data, 0, totals.bad_rows, totals.first_bad)
    return totals
