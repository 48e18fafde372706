"""Parses a gRPC PredictRequest, whose tensors are those of the export's signature."""

import math
from typing import Any

import numpy as np
from tensorflow.core.framework import tensor_pb2, types_pb2
from tensorflow_serving.apis import predict_pb2

from clickrank.schema.columns import Column
from clickrank_app.server.lineup import Lineup
from clickrank_app.server.names import InputNames
from clickrank_app.server.refusals import BadRequest, shown
from clickrank_app.server.request import Request, checked_top_k, count_rows, with_context
from clickrank_app.server.values import Values

CONTEXT = "context/"
"""Before an input's name: its one value holds for every row."""
INDICES = "indices"
_TOP_K = "top_k"

_NUMBERS: dict[int, tuple[str, np.dtype]] = {
    types_pb2.DT_FLOAT: ("float_val", np.dtype("<f4")),
    types_pb2.DT_DOUBLE: ("double_val", np.dtype("<f8")),
    types_pb2.DT_INT32: ("int_val", np.dtype("<i4")),
    types_pb2.DT_INT64: ("int64_val", np.dtype("<i8")),
    types_pb2.DT_UINT64: ("uint64_val", np.dtype("<u8")),
    types_pb2.DT_BOOL: ("bool_val", np.dtype("?")),
}
_TYPE_NAMES = {number: name for name, number in types_pb2.DataType.items()}


def parse_tensor_request(message: predict_pb2.PredictRequest, lineup: Lineup, max_rows: int) -> Request:
    signature, names = lineup.names(message.model_spec.signature_name)
    inputs = dict(message.inputs)
    top_k = _top_k(inputs.pop(_TOP_K)) if _TOP_K in inputs and _TOP_K not in names.meanings else None
    for name in message.output_filter:
        if name not in lineup.live.outputs and not (top_k and name == INDICES):
            raise BadRequest(
                f"Unknown output {shown(name)}. The model gives {', '.join(map(repr, lineup.live.outputs))}."
            )
    shared = [name for name in inputs if name.startswith(CONTEXT) and name not in names.meanings]
    context = _context({name.removeprefix(CONTEXT): inputs.pop(name) for name in shared}, names)
    tensors = {column: inputs[name] for name, column in names.resolve(inputs).items()}
    shapes = {n: _shape(names.columns[n], _dimensions(x)) for n, x in tensors.items() if n in names.columns}
    lengths = {name: shape[0] for name, shape in shapes.items()}
    rows = count_rows(lengths or {n: [*_dimensions(x), 0][0] for n, x in tensors.items()}, max_rows)
    values = {name: _values(names.columns[name], tensors[name], shape) for name, shape in shapes.items()}
    return Request(signature, with_context(values, context), rows, top_k)


def parse_tensor_events(message: predict_pb2.PredictRequest, max_rows: int) -> list[dict[str, Any]]:
    """Feedback has a tensor for each key: with a value for each event, or a scalar for them all."""
    shapes = {name: _dimensions(tensor) for name, tensor in message.inputs.items()}
    rows = count_rows({name: shape[0] for name, shape in shapes.items() if shape} or {"": 1}, max_rows)
    columns = {}
    for name, shape in shapes.items():
        column = Column.model_construct(name=name, kind="key")
        values = _values(column, message.inputs[name], _shape(column, shape or [1]))
        values = [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values]
        columns[name] = values if shape else values * rows
    return [{name: values[at] for name, values in columns.items()} for at in range(rows)]


def _top_k(tensor: tensor_pb2.TensorProto) -> int | None:
    if tensor.dtype not in _NUMBERS or _dimensions(tensor) not in ([], [1]):
        raise BadRequest("top_k takes one DT_INT32 or DT_INT64.")
    return checked_top_k(_numbers(_TOP_K, tensor, [1])[0])


def _context(tensors: dict[str, tensor_pb2.TensorProto], names: InputNames) -> dict[str, Values]:
    """A tensor is that of one row, with or without the axis of rows."""
    values = {}
    for given, name in names.resolve(tensors).items():
        if name not in names.columns:
            continue
        column, shape = names.columns[name], _dimensions(tensors[given])
        rank = 2 if column.is_list or column.width > 1 else 1
        shape = _shape(column, shape if len(shape) >= rank else [1, *shape])
        if shape[0] != 1:
            raise BadRequest(f"Column {name!r} of the context takes one row; received {shape[0]}.")
        values[name] = _values(column, tensors[given], shape)
    return values


def _dimensions(tensor: tensor_pb2.TensorProto) -> list[int]:
    return [dimension.size for dimension in tensor.tensor_shape.dim]


def _values(column: Column, tensor: tensor_pb2.TensorProto, shape: list[int]) -> Values:
    if column.kind == "dense":
        return _numbers(column.name, tensor, shape)
    if tensor.dtype not in _NUMBERS:
        return _strings(column.name, tensor, shape)
    # A list's length has no limit, so a repeated last number could let a small request fill the memory.
    given = len(tensor.tensor_content) or len(getattr(tensor, _NUMBERS[tensor.dtype][0]))
    if len(shape) > 1 and not 0 < math.prod(shape) <= max(given, shape[0] * column.max_length):
        raise _wrong_size(column.name, shape, f"{given} values")
    if tensor.dtype == types_pb2.DT_FLOAT:  # Beyond 16,777,216 it rounds an id without a trace.
        raise _wrong_type(column.name, "DT_STRING or DT_INT64", tensor)
    return _numbers(column.name, tensor, shape)


def _shape(column: Column, shape: list[int]) -> list[int]:
    if column.is_list:
        rule, fits = "[rows, tokens]", len(shape) == 2
    elif column.kind == "dense" and column.width > 1:
        rule, fits = f"[rows, {column.width}]", shape[1:] == [column.width]
    else:
        rule, fits = "[rows]", len(shape) == 1
    if not fits or min(shape) < 0:
        raise BadRequest(f"Column {column.name!r} takes a tensor of shape {rule}; received {shown(shape)}.")
    return shape


def _numbers(name: str, tensor: tensor_pb2.TensorProto, shape: list[int]) -> list[Any]:
    if tensor.dtype not in _NUMBERS:
        raise _wrong_type(name, "DT_FLOAT", tensor)
    field, dtype = _NUMBERS[tensor.dtype]
    size = math.prod(shape)
    if content := tensor.tensor_content:
        if len(content) != size * dtype.itemsize:
            raise _wrong_size(name, shape, f"{len(content)} bytes")
        return np.frombuffer(content, dtype).reshape(shape).tolist()
    numbers = list(getattr(tensor, field))
    if not 0 < len(numbers) <= size:
        raise _wrong_size(name, shape, f"{len(numbers)} values")
    # In a TensorProto, the last number stands for all that follow it.
    return np.reshape(numbers + numbers[-1:] * (size - len(numbers)), shape).tolist()


def _strings(name: str, tensor: tensor_pb2.TensorProto, shape: list[int]) -> list[Any]:
    if tensor.dtype != types_pb2.DT_STRING:
        raise _wrong_type(name, "DT_STRING", tensor)
    strings = list(tensor.string_val)
    # Unlike a number, the last string is not repeated: a small request could then fill the memory.
    if len(strings) != math.prod(shape):
        raise _wrong_size(name, shape, f"{len(strings)} values")
    return (
        strings
        if len(shape) == 1
        else [strings[row * shape[1] : (row + 1) * shape[1]] for row in range(shape[0])]
    )


def _wrong_type(name: str, expected: str, tensor: tensor_pb2.TensorProto) -> BadRequest:
    return BadRequest(
        f"Column {name!r} takes {expected}; received {_TYPE_NAMES.get(tensor.dtype, tensor.dtype)}."
    )


def _wrong_size(name: str, shape: list[int], found: str) -> BadRequest:
    return BadRequest(f"Column {name!r} has shape {shape}, but holds {found}.")
