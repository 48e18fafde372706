"""The live model is judged with the inputs that it gets in serving, also those that the config has dropped.

Otherwise a model that lacks a strong column would be compared with one that was made to lack it too.
"""

import contextlib
from collections.abc import Collection, Sequence

import pyarrow as pa

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.judging.figures import column_aucs
from clickrank.judging.leaks import deciding_auc, find_signatures
from clickrank.logs.reader import sniff
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.numbers import as_numbers
from clickrank.logs.reader.parsed import arrow_fields, missing_values
from clickrank.logs.reader.tokens import as_tokens
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.runs.plan import RunPlan
from clickrank.schema.columns import Column


def with_live_inputs(
    data: DataConfig, ledger: Ledger, newest_file: str
) -> tuple[DataConfig, tuple[str, ...]]:
    """`data` with the columns that only the live model reads, and the names of their parsed fields."""
    live = ledger.live()
    if not live or not ledger.archive(live).can_continue():
        return data, ()
    read = {column.name.casefold() for column in data.all_columns if column.kind != "ignore"}
    # A number is parsed as text, so that a column that is ignored for its garbage makes no row bad.
    dropped = {
        column.name: Column(name=column.name, kind="key")
        if column.kind == "dense" and column.width == 1
        else column
        for column in ledger.archive(live).config().data.logged_inputs
        if column.name.casefold() not in read
    }
    columns = [dropped.get(column.name, column) for column in data.columns]
    named = {column.name.casefold() for column in columns}
    if unnamed := [column for column in dropped.values() if column.name.casefold() not in named]:
        with contextlib.suppress(DataError):
            columns += unnamed if sniff(newest_file, data).header is not None else []
    extra = arrow_fields(column for column in columns if column.name in dropped)
    return data.model_copy(update={"columns": tuple(columns)}), tuple(field.name for field in extra)


def leaking_inputs(release: Release, columns: Sequence[Column], plan: RunPlan) -> list[str]:
    """The model's inputs that the config has dropped, and that leak the label in the logs."""
    data, task, limit = plan.config.data, plan.config.task, plan.config.gate.max_column_auc or 1
    inputs = {column.name for column in plan.config.graph_inputs.columns}
    if not (dropped := [column.name for column in columns if column.name not in inputs]):
        return []
    sample = (
        [period.log for period in plan.periods if period.log.rows][-1].sample.combine_chunks().to_batches()[0]
    )
    rows, outcome = pa.table(as_model_reads(sample, columns, data)), task.outcome(sample, task.label)
    limit = deciding_auc(limit, float(outcome.values.mean()))
    if (release.metrics.get("auc") or 0) >= limit:
        return dropped
    features = [column for column in columns if column.kind != "time"]
    leaking = {name for signature in find_signatures(rows, features, outcome) for name in signature.columns}
    leaking |= {name for name, auc in column_aucs(rows, features, outcome).items() if auc >= limit}
    return [name for name in dropped if name in leaking or name == release.decided_by]


def as_model_reads(
    rows: pa.RecordBatch, columns: Sequence[Column], data: DataConfig, withheld: Collection[str] = ()
) -> pa.RecordBatch:
    """The rows for a model with these inputs. One that the rows lack, or that is `withheld`, is missing."""
    found, changed = dict(zip(rows.schema.names, rows.columns, strict=True)), dict[str, pa.Array]()
    for column in columns:
        fields, values = list(arrow_fields([column])), found.get(column.name)
        if column.name in withheld or values is None:
            changed |= missing_values(column, len(rows))
        elif all(field.name in found and found[field.name].type == field.type for field in fields):
            continue
        elif {values.type, fields[0].type} != {pa.string(), pa.float32()}:
            changed |= missing_values(column, len(rows))
        elif column.kind == "dense":
            changed[column.name] = as_numbers(values, column.name, data, Faults(len(rows)))
        else:
            changed[column.name] = as_tokens(values, column, Faults(len(rows)))
    return pa.record_batch(found | changed) if changed else rows
