"""Works out the columns of a log that no config describes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.config.data import DataConfig
from clickrank.config.request_rows import RequestRows
from clickrank.errors import InputError
from clickrank.logs import reader
from clickrank.logs.periods.names import stamp_of
from clickrank.logs.reader.lists import decoded
from clickrank.logs.reader.names import criteo_names
from clickrank.schema.columns import CRITEO_COLUMNS, SINGLE_KINDS, Column, Kind
from clickrank_app.profile import names
from clickrank_app.profile.guess import Guess, as_kind, guess_column
from clickrank_app.profile.guess_counts import find_impressions
from clickrank_app.profile.guess_label import find_label, guess_labels, named_column
from clickrank_app.profile.guess_numbers import number_marks
from clickrank_app.profile.guess_requests import find_requests, unfold_sample
from clickrank_app.profile.guess_roles import find_roles
from clickrank_app.profile.values import Values

SAMPLE_ROWS = 50_000
SAMPLE_BYTES = 64 << 20


@dataclass(frozen=True)
class Hints:
    """What the user has said about the columns."""

    label: str | None = None
    threshold: float | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)


def guess_columns(files: list[str], data: DataConfig, hints: Hints) -> tuple[list[Guess], dict[str, Any]]:
    """The columns in file order, and the keys of `data` that reading them needs. The label may be lacking."""
    # A line of words alone is a header only if one of them is a known name.
    named = Column.model_construct(name=hints.label or "click", kind="ignore")
    data = data.model_copy(update={"columns": (*CRITEO_COLUMNS, named)})
    layout = reader.sniff_log(files, data)
    if layout.is_criteo and layout.header is None and hints == Hints() and not layout.partitions:
        return [Guess(column) for column in CRITEO_COLUMNS], {}
    sample = _sample(files, layout, data)
    settings: dict[str, Any] = {} if layout.typed else number_marks(sample, hints.kinds, data)
    data = data.model_copy(update=settings)
    labels = [*filter(None, [hints.label]), *(name for name, kind in hints.kinds.items() if kind == "label")]
    if not (requests := data.requests or find_requests(sample, labels, data)):
        return _guess_kinds(sample, layout, data, hints), settings
    return _guess_unfolded(sample, requests, layout, data, hints), settings | {"requests": requests}


def _guess_unfolded(
    sample: dict[str, Values], requests: RequestRows, layout: reader.Layout, data: DataConfig, hints: Hints
) -> list[Guess]:
    """For a log with a row for each request: the request's own columns, then the candidates'."""
    for name in requests.lists:
        named_column(name, list(sample), "data.requests")
    flat, known = unfold_sample(sample, requests, data)
    label = (hints.label or "").removeprefix(f"{requests.candidates}.")
    if requests.form == "objects" and label.casefold() == requests.candidates.casefold():
        label = ""
    elif not label and requests.form != "objects":
        label = next((name for name in requests.lists if names.is_like_label(name)), requests.candidates)
    context = {name: it for name, it in sample.items() if name not in requests.lists}
    kinds = {named_column(name, [*context, *flat], "--kind"): kind for name, kind in hints.kinds.items()}
    if "group" in kinds.values():
        known = {name: it for name, it in known.items() if it.column.kind != "group"}
    known |= {
        name: replace(as_kind(name, kinds[name], context[name]), told=True) for name in kinds & context.keys()
    }
    known |= find_roles(
        {name: it for name, it in context.items() if name not in kinds}, kinds.values(), None, data
    )
    own = Hints(label or None, hints.threshold, {name: kinds[name] for name in kinds if name in flat})
    guesses = _guess_kinds(flat, replace(layout, header=(), is_criteo=False, folders=()), data, own)
    return [
        *(_with_zone(_of_folder(name, layout) or known[name], it) for name, it in context.items()),
        *(it if it.told else known.get(it.column.name, it) for it in guesses),
    ]


def _with_zone(guess: Guess, values: Values) -> Guess:
    return replace(guess, zone=getattr(values.stored_type, "tz", None))


def _of_folder(name: str, layout: reader.Layout) -> Guess | None:
    if name not in (folders := dict(layout.partitions)):
        return None
    if _names_a_period(name, folders[name]):
        return Guess(Column(name=name, kind="ignore"), "it names the period's folder")
    return Guess(Column(name=name, kind="categorical"), "from the folders' names")


def _guess_kinds(
    sample: dict[str, Values], layout: reader.Layout, data: DataConfig, hints: Hints
) -> list[Guess]:
    folders = dict(layout.partitions)
    stored = {name: values for name, values in sample.items() if name not in folders}
    if not layout.is_criteo and layout.header is None and _has_criteo_tokens(stored):
        # Criteo's layout with something amiss. The reader will say what, and name the setting for it.
        if layout.fields != len(CRITEO_COLUMNS):
            return [Guess(column) for column in CRITEO_COLUMNS]
        layout = replace(layout, is_criteo=True)
        sample = dict(zip(layout.names, sample.values(), strict=True))
    criteo = criteo_names(layout.names) if layout.is_criteo or _has_criteo_tokens(stored) else {}
    kinds = {named_column(name, list(sample), "--kind"): kind for name, kind in hints.kinds.items()}
    labels = [named_column(hints.label, list(sample), "--label")] if hints.label else []
    labels += [name for name, kind in kinds.items() if kind == "label" and name not in labels]
    for kind in SINGLE_KINDS:
        if len(same := [name for name in kinds if kinds[name] == kind]) > 1:
            raise InputError(f"A log has one {kind} column; received {', '.join(map(repr, same))}.")
    labels = labels or [name for name, known in criteo.items() if known == "label" and name not in kinds]
    periods = [name for name, value in folders.items() if _names_a_period(name, value)]
    free = {name: values for name, values in sample.items() if name not in (*kinds, *periods)}
    headed = layout.header is not None or layout.is_criteo
    label = labels[0] if labels else find_label(free, headed, data) if free else None
    if label is None and hints.threshold is not None:
        raise InputError("--threshold needs a label. Name its column with --label.")

    targets, clicks, impressions = dict[str, Guess](), None, None
    if label:
        if hints.threshold is None and "weight" not in kinds.values():
            others = {it: sample[it] for it in sample if it != label and it not in labels}
            impressions = find_impressions(sample[label], others, data)
        targets = guess_labels([label, *labels[1:]], sample, data, hints.threshold, impressions)
        clicks = _clicks(sample[label], targets[label].column, data)
    taken: list[Kind] = ["weight"] if impressions or not label else []
    taken += kinds.values()
    roles = find_roles({name: it for name, it in free.items() if name != label}, taken, clicks, data)

    def guess(name: str, values: Values) -> Guess:
        if name in targets:
            return targets[name]
        if name in kinds:
            return replace(as_kind(name, kinds[name], values), told=True)
        if name == impressions:
            return Guess(Column(name=name, kind="weight"), "how many impressions the row stands for")
        if name in roles:
            return roles[name]
        if label and names.plain(name) in names.SURE_LABELS:
            return Guess(
                Column(name=name, kind="ignore"), "named like a label, so it may give the answer away"
            )
        if found := _of_folder(name, layout):
            return found
        known = [column for column in CRITEO_COLUMNS[1:] if column.name == criteo.get(name)]
        return (
            Guess(known[0].model_copy(update={"name": name}))
            if known
            else guess_column(name, values, data, clicks, layout.declared.get(name, ""))
        )

    guesses = [_with_zone(guess(name, values), values) for name, values in sample.items()]
    if not headed and data.header is None and not any(it.numeric_share(data) for it in sample.values()):
        warning = "the first line was read as a row. If it names the columns, set data.header: true"
        guesses[0] = replace(guesses[0], warning=warning)
    return guesses


def _clicks(values: Values, label: Column, data: DataConfig) -> np.ndarray | None:
    """Each row's label as 0 or 1, or NaN."""
    if values.list_lengths:
        return None
    numbers = values.by_row(data)
    return np.where(np.isnan(numbers), np.nan, numbers >= (1 if label.threshold is None else label.threshold))


def _sample(files: list[str], layout: reader.Layout, data: DataConfig) -> dict[str, Values]:
    batches: list[pa.RecordBatch] = []
    bad, first_bad = 0, None
    for uri in files:
        try:
            own = layout if uri == layout.uri else reader.sniff(uri, data)
        except reader.NoRowsError:
            continue
        for parsed in reader.read_columns(own, data):
            if batches and (_is_enough(batches) or parsed.rows.schema != batches[0].schema):
                break
            batches.append(parsed.rows)
            bad, first_bad = bad + parsed.bad.num_rows, first_bad or reader.first_bad_row(parsed)
        else:
            continue
        break
    if not any(map(len, batches)):
        reader.check_budget(data, 0, bad, first_bad)
    table = pa.Table.from_batches(batches)[:SAMPLE_ROWS]
    return {
        name: Values(pa.concat_arrays(map(decoded, column.chunks)), layout.uri, layout.typed)
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def _is_enough(batches: list[pa.RecordBatch]) -> bool:
    return sum(map(len, batches)) >= SAMPLE_ROWS or sum(batch.nbytes for batch in batches) >= SAMPLE_BYTES


def _names_a_period(key: str, value: str | None) -> bool:
    return names.is_period_folder(key) or (len(value or "") >= 8 and stamp_of(value or "") is not None)


def _has_criteo_tokens(sample: dict[str, Values]) -> bool:
    columns = list(sample.values())
    if abs(len(columns) - len(CRITEO_COLUMNS)) > 1:
        return False
    tokens = sum(values.share("[0-9a-f]{8}") > 0.5 for values in columns[15:])
    return tokens >= 20 and not any(values.share("[0-9a-f]{8}") > 0.5 for values in columns[1:13])
