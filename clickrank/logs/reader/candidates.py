"""Unfolds the lists of a log with a row for each request into columns with a value for each candidate."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from clickrank.config.request_rows import RequestRows
from clickrank.logs.reader.faults import Faults
from clickrank.logs.reader.lists import charge_rows, is_list, split_items
from clickrank.logs.reader.records import matches
from clickrank.logs.reader.strings import as_text, json_array
from clickrank.logs.reader.tokens import as_tokens
from clickrank.schema.columns import CANDIDATE_COUNT, Column

MARKED = r"(?s).+-[01]"
MARKED_ID, LIST_POSITION, REQUEST_ID = "item_id", "list_position", "request_id"
ADDED = (CANDIDATE_COUNT, LIST_POSITION, REQUEST_ID)
"""The columns that every such log gains, unless it has one of that name."""


def unfold(
    stored: Mapping[str, pa.Array], requests: RequestRows, faults: Faults, wanted: Collection[str] = ()
) -> tuple[dict[str, pa.Array], np.ndarray]:
    """The candidates' columns by name, and how many candidates each request has.

    Args:
        stored: All columns of some requests.
        faults: Of those requests. One whose lists do not fit each other is bad.
        wanted: The names to look for among the keys of objects. The default takes every key.
    """
    name = requests.candidates
    if requests.form == "objects":
        flat, sizes = _fields(stored, requests, faults, wanted)
    else:
        items, sizes = split_list(stored[name], name, requests.separator, faults)
        flat = _marks(items, sizes, name, faults) if requests.form == "marked" else {name: items}
    owners = np.repeat(np.arange(len(sizes)), sizes)
    places = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
    ids = flat.get(name if requests.form == "ids" else MARKED_ID, pa.nulls(len(owners)))
    for other in requests.parallel:
        items, lengths = split_list(stored[other], other, requests.separator, faults)
        # A list that is missing as a whole is missing for each candidate.
        unequal = (lengths != sizes) & (lengths > 0)
        faults.add(unequal, f"{other} has ", pa.array(lengths), f" items, and {name} has ", pa.array(sizes))
        starts = (np.cumsum(lengths) - lengths)[owners]
        flat[other] = items.take(pa.array(starts + places, mask=(lengths != sizes)[owners]))
    for other in requests.chosen:
        items, lengths = split_list(stored[other], other, requests.separator, faults)
        flat[other], shown = find_chosen(ids, sizes, items, lengths)
        of_items = Faults(len(items))
        of_items.add(~shown, f"{other} has '", items, f"', which is not in {name}")
        charge_rows(of_items, lengths, faults)
    added = {CANDIDATE_COUNT: pa.array(sizes[owners]), LIST_POSITION: pa.array(places + 1)}
    if REQUEST_ID not in stored and (not wanted or REQUEST_ID in wanted):
        context = [values for key, values in stored.items() if key not in requests.lists]
        added[REQUEST_ID] = _request_ids(context, ids, owners, sizes).take(owners)
    return {key: values for key, values in added.items() if key not in stored} | flat, sizes


def split_list(values: pa.Array, name: str, separator: str, faults: Faults) -> tuple[pa.Array, np.ndarray]:
    """All items of a column of lists, and how many each row has. A single value is a list of one."""
    return split_items(values, Column(name=name, kind="multi_hot", separator=separator), faults)


def find_chosen(
    ids: pa.Array, sizes: np.ndarray, chosen: pa.Array, lengths: np.ndarray
) -> tuple[pa.Array, np.ndarray]:
    """Whether each candidate is among its request's chosen ids, and whether each of those was shown."""
    column = Column(name="id", kind="categorical")
    tokens = pa.concat_arrays([as_tokens(it, column, Faults(len(it))) for it in (ids, chosen)])
    codes = tokens.dictionary_encode().indices.fill_null(len(tokens)).to_numpy()
    owners = np.concatenate([np.repeat(np.arange(len(sizes)), counts) for counts in (sizes, lengths)])
    shown, picked = np.split(owners * (len(tokens) + 1) + codes, [len(ids)])
    blank = codes[len(ids) :] == len(tokens)
    return pa.array(np.isin(shown, picked[~blank]).astype(np.int8)), np.isin(picked, shown) | blank


def _marks(items: pa.Array, sizes: np.ndarray, name: str, faults: Faults) -> dict[str, pa.Array]:
    """The ids, and the labels under the list's own name. An id without a mark has no label."""
    text = as_text(items, name, of_items := Faults(len(items)))
    charge_rows(of_items, sizes, faults)
    marked = matches(text, MARKED)
    ids = pc.if_else(marked, pc.utf8_slice_codeunits(text, 0, -2), text)
    return {MARKED_ID: ids, name: pc.if_else(marked, pc.ends_with(text, "1"), None)}


def _fields(
    stored: Mapping[str, pa.Array], requests: RequestRows, faults: Faults, wanted: Collection[str]
) -> tuple[dict[str, pa.Array], np.ndarray]:
    """A key that the request has too is named `LIST.KEY`."""
    name, values = requests.candidates, stored[requests.candidates]
    if is_list(values.type) and pa.types.is_struct(values.type.value_type):
        items, sizes = split_list(values, name, requests.separator, faults)
        fields = dict(zip((field.name for field in items.type), items.flatten(), strict=True))
    else:
        if is_list(values.type):  # Of JSON Lines, whose reader leaves each object as text.
            texts = pa.ListArray.from_arrays(
                values.offsets, values.values.cast(pa.string()).fill_null("null")
            )
            values = pc.binary_join_element_wise("[", pc.binary_join(texts, ","), "]", "")
        lists = [_objects(text) for text in as_text(values, name, faults).to_pylist()]
        faults.add(np.array([it is None for it in lists], bool), f"{name} is not a JSON list of objects")
        objects = [item for items in lists for item in items or ()]
        sizes = np.array([len(items or ()) for items in lists], np.int64)
        keys = dict.fromkeys(key for item in objects for key in item)
        read = [key for key in keys if not wanted or key in wanted or f"{name}.{key}" in wanted]
        fields = {key: json_array([item.get(key) for item in objects]) for key in read}
    return {f"{name}.{key}" if key in stored else key: values for key, values in fields.items()}, sizes


def _objects(text: str | None) -> list[dict[str, Any]] | None:
    try:
        items = from_json(text or "[]", allow_inf_nan=True)
    except ValueError:
        return None
    return items if isinstance(items, list) and all(isinstance(item, dict) for item in items) else None


def _request_ids(context: list[pa.Array], ids: pa.Array, owners: np.ndarray, sizes: np.ndarray) -> pa.Array:
    """A hash of each request's content without its labels, so it is the same however the file is cut."""
    from pandas.util import hash_array

    def hashed(values: pa.Array) -> np.ndarray:
        return hash_array(as_text(values, "", Faults(len(values))).fill_null("").to_numpy(False))

    hashes = sizes.astype(np.uint64)
    np.add.at(hashes, owners, hashed(ids))
    for values in (it for it in context if not pa.types.is_nested(it.type)):
        hashes = hash_array(hashes ^ hashed(values))
    return pa.array(hashes).cast(pa.string())
