"""Checks the events of a `:feedback` call, and spells their ids as the log does."""

from typing import Any

from clickrank.logs.request_log import CLICK, SHOWN
from clickrank.schema.columns import Column
from clickrank_app.server import values as convert
from clickrank_app.server.feedback.records import Events, Ids
from clickrank_app.server.lineup import Lineup
from clickrank_app.server.names import unknown_name
from clickrank_app.server.refusals import BadRequest, shown
from clickrank_app.server.request import usable_id

_REQUEST = "request_id"
_EXAMPLE = '{"request_id": "r7", "item_id": 17}'
_OWN_COLUMNS = {"time": Column(name="time", kind="time"), "slot": Column(name="slot", kind="position")}
_MOST_ISOLATED = 100


def parse_events(
    events: list[Any], lineup: Lineup, now: int, *, timed: bool
) -> tuple[list[Events], list[str]]:
    """The good events, and what is wrong with each of the others. Their own times count only if `timed`."""
    alike: dict[tuple[Any, ...], list[int]] = {}
    faults: dict[int, str] = {}
    for at, event in enumerate(events):
        if isinstance(event, dict) and isinstance(event.get("label"), str | None):
            keys = [key for key, value in event.items() if value not in (None, "") and key != "label"]
            alike.setdefault((event.get("label"), *keys), []).append(at)
        else:
            faults[at] = f"An event is an object such as {_EXAMPLE}; received {shown(event)}."
    parsed, groups = [], list(alike.items())
    while groups:
        shape, places = groups.pop()
        try:
            columns = {key: [events[at][key] for at in places] for key in shape[1:]}
            parsed.append(_parse_alike(shape[0], columns, lineup, now, timed))
        except BadRequest as error:
            if (half := len(places) // 2) and len(faults) < _MOST_ISOLATED:  # Halving spares the good ones.
                groups += [(shape, places[half:]), (shape, places[:half])]
            else:
                faults |= dict.fromkeys(places, str(error))
    return parsed, [f"events[{at}]: {faults[at]}" for at in sorted(faults)]


def _parse_alike(
    label: str | None, given: dict[str, list[Any]], lineup: Lineup, now: int, timed: bool
) -> Events:
    """Events with one label and the same keys, by column."""
    labels = lineup.labels
    if not label or label == next(iter(labels)) or (label == "click" and label not in labels):
        label = CLICK
    elif label != SHOWN and label not in labels:
        raise unknown_name("label", label, [*labels, SHOWN])
    columns = _OWN_COLUMNS | ({"time": lineup.time} if lineup.time else {}) | lineup.inputs.columns
    for name in given:
        if name in labels:
            raise BadRequest(f'An event has no column {name!r}. Say "label": "{name}" if it happened.')
        if name != _REQUEST and name not in columns and name not in lineup.inputs.meanings:
            raise unknown_name("key", name, [_REQUEST, "label", *columns])
    request_key = _REQUEST if _REQUEST in given else lineup.group or _REQUEST
    names = list(map(usable_id, given.get(request_key, [None])))
    if None in names:
        raise BadRequest(f"An event names its request, and any of its row's ids, as in {_EXAMPLE}.")

    ids: Ids = {request_key: names}
    times, slots = [now] * len(names), list[str | None]([None] * len(names))
    for name, values in given.items():
        if name == request_key or not (column := columns.get(name)):
            continue
        if column.kind == "time" and timed:
            times = convert.milliseconds(column, values)
        elif column.kind != "dense" and convert.holds_one_value(column):
            tokens = convert.tokens({name: values}, column, {name: None}).to_pylist()
            if column.kind == "position":
                slots = tokens
            else:
                ids[name] = tokens
    return Events(times, label, labels.get(label, label == CLICK), request_key, ids, slots)
