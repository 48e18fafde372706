"""Parses the body of a REST `:predict`, in TensorFlow Serving's row or column form."""

import codecs
import contextlib
import functools
import operator
from collections.abc import Collection
from itertools import repeat
from typing import Any, NamedTuple

import pydantic_core

from clickrank_app.server.lineup import Lineup
from clickrank_app.server.model import DEFAULT_SIGNATURE
from clickrank_app.server.names import InputNames, unknown_name
from clickrank_app.server.refusals import BadRequest, shown
from clickrank_app.server.request import Request, checked_top_k, count_rows, usable_id, with_context
from clickrank_app.server.values import Values

_EXAMPLE = '{"instances": [{"COLUMN": VALUE}]}'
_KEYS = ("instances", "inputs", "signature_name", "context", "top_k", "request_id", "parameters")
_PARAMETERS = ("context", "top_k", "request_id")
"""Vertex AI's `:predict` passes on only `instances` and `parameters`, so these may stand in the latter."""


class JsonRequest(NamedTuple):
    request: Request
    answer_key: str
    """Where its form expects the scores."""


def decode(body: bytes) -> Any:
    try:
        # This parser takes NaN, which TensorFlow Serving's clients send for a missing number.
        return pydantic_core.from_json(body.removeprefix(codecs.BOM_UTF8), cache_strings="keys")
    except ValueError as error:
        raise BadRequest(f"The body is not JSON: {error}.") from None


def refuse_other_keys(fields: Collection[str], known: Collection[str]) -> None:
    if unknown := [key for key in fields if key not in known]:
        raise unknown_name("key", unknown[0], known)


def feedback_events(fields: Any) -> list[Any] | None:
    """The events of a feedback body, or None. Vertex AI has one route, so there they stand as instances."""
    if isinstance(fields, dict) and fields.get("parameters") == {"feedback": True}:
        fields = {"events": fields.get("instances")}
    if not (isinstance(fields, dict) and isinstance(fields.get("events"), list)):
        return None
    refuse_other_keys(fields, ["events"])
    return fields["events"]


def parse_json_request(fields: Any, lineup: Lineup, max_rows: int) -> JsonRequest:
    if isinstance(fields, dict):
        refuse_other_keys(fields, _KEYS)
        if not isinstance(parameters := fields.get("parameters") or {}, dict):
            raise BadRequest(f'"parameters" is an object; received {shown(parameters)}.')
        refuse_other_keys(parameters, _PARAMETERS)
        fields = parameters | fields
    if not isinstance(fields, dict) or ("instances" in fields) == ("inputs" in fields):
        raise BadRequest(f'The body is an object with either "instances" or "inputs", such as {_EXAMPLE}.')
    signature, names = lineup.names(fields.get("signature_name"))
    form, key = (_row_form, "predictions") if "instances" in fields else (_column_form, "outputs")
    values, rows = form(fields, names, max_rows)
    if (context := fields.get("context")) not in (None, {}):
        if signature != DEFAULT_SIGNATURE:
            raise BadRequest(f'{signature} takes no "context". Put its columns in each tf.Example.')
        values = with_context(values, _context(context, names))
    top_k, request_id = checked_top_k(fields.get("top_k")), usable_id(fields.get("request_id"))
    return JsonRequest(Request(signature, values, rows, top_k, request_id), key)


def _context(context: Any, names: InputNames) -> dict[str, Values]:
    if not isinstance(context, dict):
        raise BadRequest(f'"context" is an object with one value for each column; received {shown(context)}.')
    given = names.resolve(context)
    return {column: [context[name]] for name, column in given.items() if context[name] is not None}


def _row_form(fields: dict[str, Any], names: InputNames, max_rows: int) -> tuple[dict[str, Values], int]:
    instances = fields["instances"]
    if not isinstance(instances, list):
        raise BadRequest(f'"instances" is a list with an object for each row; received {shown(instances)}.')
    rows = count_rows({"instances": len(instances)}, max_rows)
    if names.only and not any(_names_columns(row, names) for row in instances):
        return {names.only: instances}, rows
    if set(map(type, instances)) != {dict}:
        at, row = next((at, row) for at, row in enumerate(instances) if not isinstance(row, dict))
        raise BadRequest(f"instances[{at}] must be an object of named columns; received {shown(row)}.")
    first = list(instances[0])
    if len(first) > 1 and len(set(map(len, instances))) == 1:
        with contextlib.suppress(
            KeyError
        ):  # As a rule all rows have the same columns, which is twice as quick.
            flat: list[Any] = functools.reduce(operator.iadd, map(operator.itemgetter(*first), instances), [])
            columns = names.resolve(first)
            return {columns[name]: flat[at :: len(first)] for at, name in enumerate(first)}, rows
    columns = names.resolve(set().union(*instances))
    return {column: list(map(dict.get, instances, repeat(name))) for name, column in columns.items()}, rows


def _column_form(fields: dict[str, Any], names: InputNames, max_rows: int) -> tuple[dict[str, Values], int]:
    inputs = fields["inputs"]
    if names.only and isinstance(inputs, list):
        inputs = {names.only: inputs}
    if not isinstance(inputs, dict):
        raise BadRequest(f'"inputs" is an object with a list for each column; received {shown(inputs)}.')
    values = {column: inputs[name] for name, column in names.resolve(inputs).items()}
    for column, given in values.items():
        if not isinstance(given, list | None):
            raise BadRequest(
                f"Column {column!r} takes a list with a value for each row; received {shown(given)}."
            )
    values = {column: given for column, given in values.items() if given is not None}
    return values, count_rows({column: len(given) for column, given in values.items()}, max_rows)


def _names_columns(row: Any, names: InputNames) -> bool:
    """For a signature with one input, TensorFlow Serving lets a row be the bare value."""
    return isinstance(row, dict) and (row.keys() != {"b64"} or "b64" in names.meanings)
