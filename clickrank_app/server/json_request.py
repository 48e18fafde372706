"""Parses the body of a REST `:predict`, in TensorFlow Serving's row or column form."""

import json
from itertools import repeat
from typing import Any

import orjson

from clickrank_app.server.model import Model, Signature
from clickrank_app.server.refusals import BadRequest, shown
from clickrank_app.server.request import Request, count_rows

_EXAMPLE = '{"instances": [{"COLUMN": VALUE}]}'


def parse_json_request(body: bytes, model: Model, max_rows: int) -> tuple[Request, str]:
    """The request, and the key under which its form expects the scores."""
    fields = _decode(body)
    if not isinstance(fields, dict) or ("instances" in fields) == ("inputs" in fields):
        raise BadRequest(f'The body is an object with either "instances" or "inputs", such as {_EXAMPLE}.')
    signature = model.signature(fields.get("signature_name"))
    form, key = (_row_form, "predictions") if "instances" in fields else (_column_form, "outputs")
    values, rows = form(fields, signature, max_rows)
    return Request(signature.score, signature.to_batch(values, rows)), key


def _decode(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        fault = str(error)
    try:
        # orjson stops at NaN, which TensorFlow Serving's clients send for a missing number. It also stops
        # at 1e999 and at half a surrogate pair, whose column the error should name.
        return json.loads(body.decode("utf-8-sig"), parse_int=float)
    except (ValueError, RecursionError):
        raise BadRequest(f"The body is not JSON: {fault}.") from None


def _row_form(fields: dict[str, Any], signature: Signature, max_rows: int) -> tuple[dict[str, list], int]:
    instances = fields["instances"]
    if not isinstance(instances, list):
        raise BadRequest(f'"instances" is a list with an object for each row; received {shown(instances)}.')
    rows = count_rows({"instances": len(instances)}, max_rows)
    if len(signature.columns) == 1 and not any(_names_columns(row, signature) for row in instances):
        return dict.fromkeys(signature.columns, instances), rows
    if set(map(type, instances)) != {dict}:
        at, row = next((at, row) for at, row in enumerate(instances) if not isinstance(row, dict))
        raise BadRequest(f"instances[{at}] must be an object of named columns; received {shown(row)}.")
    columns = signature.resolve(set().union(*instances))
    return {column: list(map(dict.get, instances, repeat(name))) for name, column in columns.items()}, rows


def _column_form(fields: dict[str, Any], signature: Signature, max_rows: int) -> tuple[dict[str, list], int]:
    inputs = fields["inputs"]
    if len(signature.columns) == 1 and isinstance(inputs, list):
        inputs = dict.fromkeys(signature.columns, inputs)
    if not isinstance(inputs, dict):
        raise BadRequest(f'"inputs" is an object with a list for each column; received {shown(inputs)}.')
    values = {column: inputs[name] for name, column in signature.resolve(inputs).items()}
    for column, given in values.items():
        if not isinstance(given, list | None):
            raise BadRequest(
                f"Column {column!r} takes a list with a value for each row; received {shown(given)}."
            )
    values = {column: given for column, given in values.items() if given is not None}
    return values, count_rows({column: len(given) for column, given in values.items()}, max_rows)


def _names_columns(row: Any, signature: Signature) -> bool:
    """For a signature with one input, TensorFlow Serving lets a row be the bare value."""
    return isinstance(row, dict) and (row.keys() != {"b64"} or "b64" in signature.inputs)
