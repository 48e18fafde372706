"""Recognises a log with a row for each request, and unfolds a sample of it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from clickrank.config.data import DataConfig
from clickrank.config.request_rows import RequestRows
from clickrank.errors import DataError
from clickrank.logs.reader import candidates
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.lists import is_list
from clickrank.logs.reader.numbers import FALSE, TRUE
from clickrank.schema.columns import CANDIDATE_COUNT, Column
from clickrank_app.profile import names
from clickrank_app.profile.guess import Guess, as_kind, guess_column
from clickrank_app.profile.guess_lists import find_separator, is_printed
from clickrank_app.profile.values import NEARLY_ALL, Values

_REQUESTS, _CANDIDATES = 5000, 200_000
_FLAG = rf"[01](?:\.0*)?|{TRUE}|{FALSE}"


def find_requests(
    sample: Mapping[str, Values], labels: Sequence[str], data: DataConfig
) -> RequestRows | None:
    """How the candidates are listed; None for a log with a row for each impression.

    Args:
        labels: What the user named as labels. Without any, a column that is named like one is tried.
    """
    by_name = {name.casefold(): name for name in sample}
    named = [by_name[it.casefold()] for it in labels if it.casefold() in by_name]
    named += [name for name in sample if not labels and names.is_like_label(name)][:1]
    label = named[0] if named else None
    if label and not _holds_lists(sample[label], data) and sample[label].share(_FLAG) >= NEARLY_ALL:
        return None
    for name in [label] if label else sample:
        if _holds_objects(sample[name]) and (label or labels or _has_label_key(sample[name])):
            return RequestRows(candidates=name, form="objects")
    lists = {name: it for name, it in sample.items() if _holds_lists(it, data) and not _holds_objects(it)}
    separators = {name: find_separator(values, surely_lists=True) for name, values in lists.items()}
    for name in [it for it in lists if it == label or not (label or labels)]:
        separator = separators[name] or ","
        if _items(lists[name], separator)[0].share(candidates.MARKED) >= NEARLY_ALL:
            return RequestRows(candidates=name, form="marked", separator=separator)
    if not label:
        return None
    tried = [*filter(None, separators.values()), ","]
    for separator in dict.fromkeys(tried):
        if found := _with_lists({label: sample[label], **lists}, named, sample, separator):
            return found
    if label in lists:
        raise DataError(
            f"{sample[label].uri}: label {label!r} holds lists, but no column lists the candidates that they "
            "belong to. It must have an item for each 0 or 1, or hold each clicked id."
        )
    return None


def _with_lists(
    lists: Mapping[str, Values], labels: Sequence[str], sample: Mapping[str, Values], separator: str
) -> RequestRows | None:
    """The label is a list of flags beside the candidates' list, or it names some of the candidates."""
    split = {name: _items(sample[name], separator) for name in (*lists, *labels)}
    others = [name for name in lists if name not in labels and not names.is_history(name)]

    def as_long(name: str, other: str) -> bool:
        lengths = split[name][1]
        return bool(lengths.any() and np.mean((lengths == split[other][1])[lengths > 0]) >= 0.8)

    def among(name: str, other: str) -> float:
        (ids, sizes), (chosen, lengths) = split[other], split[name]
        return candidates.find_chosen(ids.stored, sizes, chosen.stored, lengths)[1].sum() / max(
            lengths.sum(), 1
        )

    label = labels[0]
    if beside := [
        it for it in others if as_long(label, it) and split[label][0].share(r"[\d.]+|" + _FLAG) > 0.9
    ]:
        shown = max(beside, key=lambda it: (_is_like_ids(it, split[it][0]), len(split[it][0].distinct)))
    if not beside or split[label][0].share(_FLAG) < NEARLY_ALL:
        holding = [it for it in others if not as_long(label, it) and among(label, it) >= 0.8]
        if not (holding or beside):
            return None
        shown = max(holding, key=lambda it: among(label, it)) if holding else shown
    rest = [name for name in split if name != shown and (name in labels or name in others)]
    parallel = [name for name in rest if as_long(name, shown)]
    chosen = [name for name in labels if name not in parallel]
    return RequestRows(candidates=shown, parallel=tuple(parallel), chosen=tuple(chosen), separator=separator)


def _is_like_ids(name: str, items: Values) -> tuple[bool, bool]:
    return items.share(r"-?\d*\.\d*[1-9]\d*") == 0, names.is_candidate(name)


def _holds_lists(values: Values, data: DataConfig) -> bool:
    if pa.types.is_nested(values.stored_type):
        return is_list(values.stored_type)
    return is_printed(values) or (values.numeric_share(data) < NEARLY_ALL and bool(find_separator(values)))


def _holds_objects(values: Values) -> bool:
    if is_list(values.stored_type):
        return pa.types.is_struct(values.item_type) or values.share(r'(?s)\{".*\}') >= NEARLY_ALL
    return values.share(r'(?s)\[\s*(?:\{\s*".*\}\s*)?\]') >= NEARLY_ALL and values.share(r"\[\s*\]") < 1


def _has_label_key(values: Values) -> bool:
    head = values.stored[:100]
    keys, _ = candidates.unfold(
        {"": head}, RequestRows.model_construct(candidates="", form="objects"), Faults(len(head))
    )
    return any(names.plain(key) in names.SURE_LABELS for key in keys)


def _items(values: Values, separator: str) -> tuple[Values, np.ndarray]:
    head = values.stored[:_REQUESTS]
    items, lengths = candidates.split_list(head, "list", separator, Faults(len(head)))
    return Values(items, values.uri, typed=False), lengths


def unfold_sample(
    sample: Mapping[str, Values], requests: RequestRows, data: DataConfig
) -> tuple[dict[str, Values], dict[str, Guess]]:
    """The candidates' columns, and guesses for the request's own columns and for those that are added."""
    listed = sample[requests.candidates]
    stored = {name: values.stored[:_REQUESTS] for name, values in sample.items()}
    flat, sizes = candidates.unfold(stored, requests, Faults(len(stored[requests.candidates])))
    context = {name: values for name, values in sample.items() if name not in requests.lists}
    guesses = {name: guess_column(name, values, data) for name, values in context.items()}
    distinct = [
        name
        for name, it in context.items()
        if len(it.distinct) >= 0.99 * len(it.stored) and _may_be_id(it, guesses[name])
    ]
    group = next((name for name in distinct if names.is_request(name) or names.is_row_id(name)), None)
    first = next(iter(context), None)
    if not group and first in distinct and not names.is_entity(first):
        group = first
    if group := group or (candidates.REQUEST_ID if candidates.REQUEST_ID in context else None):
        flat.pop(candidates.REQUEST_ID, None)
    why = "names the request" if group else "a hash of the request's row, which names the request"
    group = group or candidates.REQUEST_ID
    guesses[group] = Guess(Column(name=group, kind="group"), why)
    if CANDIDATE_COUNT not in context:
        varies = len(np.unique(sizes[sizes > 0])) > 1
        why = "how many candidates the request has" + ", which never varies" * (not varies)
        guesses[CANDIDATE_COUNT] = Guess(
            Column(name=CANDIDATE_COUNT, kind="dense" if varies else "ignore"), why
        )
    if (name := candidates.LIST_POSITION) not in context:
        why = f"the place in the list. If that is the slot in which it was shown, add --kind {name}=position"
        guesses[name] = Guess(Column(name=name, kind="ignore"), why)
    values = {name: Values(array[:_CANDIDATES], listed.uri, typed=False) for name, array in flat.items()}
    if requests.form != "objects":
        ids = requests.candidates if requests.form == "ids" else candidates.MARKED_ID
        guesses[ids] = as_kind(ids, "categorical", values[ids])
    return values, guesses


def _may_be_id(values: Values, guess: Guess) -> bool:
    is_time = guess.column.kind == "key" and guess.why.startswith("a timestamp")
    return not (is_time or guess.column.is_list or values.list_lengths) and values.share(r"-?\d*\.\d+") == 0
