"""Reads a whole log once, in bounded memory, and profiles it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank import progress, storage
from clickrank.config.data import DataConfig
from clickrank.errors import DataError, InputError
from clickrank.logs import reader
from clickrank.logs.reader.log import read_file
from clickrank.schema.columns import CRITEO_COLUMNS, NUMBER_KINDS, Column
from clickrank.schema.task import Task, labels_among
from clickrank_app.profile.chronology import Chronology, settle_chronology
from clickrank_app.profile.columns import Hints, guess_columns
from clickrank_app.profile.document import ColumnProfile, Profile
from clickrank_app.profile.guess import Guess
from clickrank_app.profile.named_periods import NamedPeriods
from clickrank_app.profile.row_sample import RowSampler, SampledRows
from clickrank_app.profile.tallies import NumberTally, TokenTally

EXACT_VALUES = 1 << 17
"""A column's distinct values are counted exactly up to this many."""
EXACT_VALUES_IN_ALL = 1 << 23
"""A wide log shares this many among its columns."""
_ROWS_TO_TELL_IDS = 100


@dataclass(frozen=True)
class Survey:
    profile: Profile
    chronology: Chronology
    sample: SampledRows
    """Rows from all over the log."""
    tallies: dict[str, NumberTally | TokenTally]
    rows_by_file: Counter[str]
    reader_warnings: list[str]
    layout: dict[str, Any]
    """The keys of `data` that say how the files are written."""

    @property
    def warnings(self) -> list[str]:
        return [
            *self.reader_warnings,
            *(f"{it.column.name}: {it.warning}." for it in self.guesses if it.warning),
        ]

    @property
    def label(self) -> Column:
        """The first label, of a log that has one."""
        return labels_among(guess.column for guess in self.guesses)[0]

    @property
    def guesses(self) -> list[Guess]:
        """The columns that the log holds, in its order."""
        return self.chronology.guesses


def survey_log(
    path: str,
    data: DataConfig,
    hints: Hints | None = None,
    *,
    periods: NamedPeriods | None = None,
    sample_all: bool = False,
) -> Survey:
    """The columns are the config's if it lists any, and are otherwise guessed.

    Args:
        periods: Those that the file names show. Only their files are read.
        sample_all: Also keep Criteo's own columns in the sample, though they are never a time or a request.
    """
    periods, hints = periods or NamedPeriods(), hints or Hints()
    period_of = {uri: at for at, uris in enumerate(periods.files.values()) for uri in uris}
    files = list(period_of) or reader.find_files(path)
    if data.columns == CRITEO_COLUMNS:
        guesses, settings = guess_columns(files, data, hints)
    elif hints in (Hints(), Hints(label=data.label.name)):
        guesses, settings = [Guess(column, told=True) for column in data.columns], {}
    else:
        raise InputError(
            "--label, --threshold and --kind guide a guess, and data.columns leaves none to make."
        )
    data = _reading(
        data.model_copy(update=settings), [_as_read(guess.column, data) for guess in guesses], path
    )
    first = reader.plan_log([reader.sniff_log(files, data).uri], data, need_label=False)[0]
    held = {column.name for column, _ in first.columns}
    guesses = [guess for guess in guesses if guess.column.name in held or guess.column.kind == "ignore"]
    columns = [guess.column for guess in guesses if guess.column.name in held]
    limit = min(EXACT_VALUES, EXACT_VALUES_IN_ALL // len(columns))
    tallies = {
        column.name: (NumberTally if column.kind in NUMBER_KINDS else TokenTally)(column, limit)
        for column in columns
    }
    label = data.label.name if data.label.name in held else None
    rows_by_file, bad, positives, first_bad, warnings = Counter[str](), 0, 0, None, Counter[str]()
    impressions = records = 0
    chunks, sampler = reader.plan_log(files, data, need_label=label is not None), RowSampler()
    sampled = [it.name for it in columns if sample_all or it not in CRITEO_COLUMNS] or [columns[0].name]
    for parsed in _read(chunks):
        sampler.add(_with_plain_label(parsed.rows, data.label).select(sampled), period_of.get(parsed.uri, 0))
        for name, tally in tallies.items():
            tally.add(parsed.rows[name])
        rows_by_file[parsed.uri] += parsed.rows.num_rows
        bad, records = bad + parsed.bad.num_rows, records + parsed.records
        if label:
            values, _, known = Task.of(data.columns).outcome(parsed.rows, data.label)
            positives += round(np.sum(values * known, dtype=np.float64))
            impressions += round(known.sum(dtype=np.float64))
        first_bad = first_bad or reader.first_bad_row(parsed)
        warnings.update(parsed.warnings)
    rows = rows_by_file.total()
    reader.check_budget(data, records, bad, first_bad)
    if not rows:
        raise DataError(f"{path}: the log has no rows. Export it again.")
    if label and data.label.threshold is not None:
        # The profile keeps the label's own values, so that logs generated from it suit the same config.
        tallies[label] = NumberTally(data.label, limit)
        for parsed in _read(chunks, label_as=Column(name=label, kind="dense")):
            tallies[label].add(parsed.rows[label])
    notes = [f"{text} (count: {count:,})." for text, count in warnings.items()]
    if first_bad:
        notes.insert(0, f"{first_bad.file}:{first_bad.line}: {first_bad.reason}. Bad rows left out: {bad:,}.")
    found = {name: tally.profile() for name, tally in tallies.items()}
    lists = first.layout.requests.lists if first.layout.requests else ()
    listed = {column.name for column, place in first.columns if first.layout.names[place] in lists}
    guesses = [
        _settled(guess, found.get(guess.column.name), rows if guess.column.name in listed else records)
        for guess in guesses
    ]
    sample = sampler.spread()
    chronology = settle_chronology(guesses, sampler.head(), sample, rows, periods)
    guesses = chronology.guesses
    profile = Profile(
        rows=rows,
        bad_rows=bad,
        positives=positives if label else None,
        click_rate=positives / max(impressions, 1) if label else None,
        columns={guess.column.name: _with_kind(guess.column, found) for guess in guesses},
    )
    layout = _shared_layout(chunks, data) | settings
    return Survey(profile, chronology, sample, tallies, rows_by_file, notes, layout)


def refuse_among_logs(output: str, path: str) -> None:
    """Raises `InputError` if the file `output` is a log at `path`, or would be read as one."""
    target, folder = storage.resolved(output), storage.resolved(path) + "/"
    inside = target.startswith(folder) and not re.search(r"(^|/)[._]", target.removeprefix(folder))
    if inside or target in map(storage.resolved, reader.find_files(path)):
        raise InputError(f"--out {output}: every file at {path} is read as a log. Choose a place outside it.")


def _with_plain_label(rows: pa.RecordBatch, label: Column) -> pa.RecordBatch:
    """The labelled rows, with the label as 0 or 1. A row of counts stands for one of its impressions."""
    if label.name not in rows.schema.names or (label.is_binary and not rows[label.name].null_count):
        return rows
    labelled = rows[label.name].is_valid()
    rows = rows.filter(labelled) if labelled.true_count else rows[:1]  # The sample needs a row.
    clicks, shown = (rows[n].to_numpy(zero_copy_only=False) for n in (label.name, label.out_of or label.name))
    drawn = np.random.default_rng(0).random(len(rows)) * shown < clicks
    return rows.set_column(
        rows.schema.get_field_index(label.name), label.name, pa.array(drawn.astype(np.int8))
    )


def _as_read(column: Column, data: DataConfig) -> Column:
    """A time that `--kind` names is read as text, until the log has shown its format and its zone."""
    unsettled = column.kind == "time" and column not in data.columns
    return Column(name=column.name, kind="key") if unsettled else column


def _reading(data: DataConfig, columns: list[Column], path: str) -> DataConfig:
    """The config that reads these columns. It must name a label, though the log need not hold one."""
    if all(column.kind in ("label", "ignore") for column in columns):
        raise DataError(f"{path}: no column beside the label was found. Check data.delimiter.")
    if any(column.kind == "label" for column in columns):
        return data.model_copy(update={"columns": tuple(columns)})
    absent = Column.model_construct(name="\0label", kind="label")
    return data.model_copy(
        update={"columns": (absent, *columns), "labelled": False, "index_column": bool(data.index_column)}
    )


def _read(chunks: list[reader.Chunk], label_as: Column | None = None) -> Iterator[reader.Parsed]:
    """With `label_as`, only the label is read, and as that column."""
    if label_as:
        chunks = [
            replace(
                it,
                columns=tuple(
                    (label_as, place) for column, place in it.columns if column.name == label_as.name
                ),
            )
            for it in chunks
        ]
    done, total = 0, sum(chunk.size for chunk in chunks)
    for parsed in read_file(chunks, reader.read_chunk):
        yield parsed
        done += parsed.size
        progress.current().advanced(min(done, total), total, "bytes")


def _shared_layout(chunks: list[reader.Chunk], data: DataConfig) -> dict[str, str | bool]:
    """Criteo's own layout is the default and needs no key. Nor do formats that describe themselves."""
    layouts = {(it.layout.format, it.layout.delimiter, it.layout.header_line > 0) for it in chunks}
    (file_format, delimiter, header), *others = layouts
    if (
        others
        or file_format != "text"
        or (data.columns == CRITEO_COLUMNS and (delimiter, header) == ("\t", False))
    ):
        return {}
    return {"delimiter": delimiter, "header": header}


def _settled(guess: Guess, found: ColumnProfile | None, rows: int) -> Guess:
    if not guess.settled and found and rows >= _ROWS_TO_TELL_IDS and (found.cardinality or 0) >= 0.98 * rows:
        return Guess(Column(name=guess.column.name, kind="key"), "nearly every row has a value of its own")
    return guess


def _with_kind(column: Column, found: dict[str, ColumnProfile]) -> ColumnProfile:
    figures = found.get(column.name, ColumnProfile(kind="ignore"))
    if column.kind in ("time", "group"):
        return ColumnProfile(
            **figures.model_dump(include={"missing", "cardinality", "estimated"}), kind=column.kind
        )
    return figures.model_copy(update={"kind": column.kind})
