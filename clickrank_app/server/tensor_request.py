"""Parses a gRPC PredictRequest, whose tensors are those of the export's signature."""

import math
from typing import Any

import numpy as np
from tensorflow.core.framework import tensor_pb2, types_pb2
from tensorflow_serving.apis import predict_pb2

from clickrank.schema.columns import Column
from clickrank.schema.signature import OUTPUT
from clickrank_app.server.model import Model
from clickrank_app.server.refusals import BadRequest, shown
from clickrank_app.server.request import Request, count_rows

_NUMBERS: dict[int, tuple[str, np.dtype]] = {
    types_pb2.DT_FLOAT: ("float_val", np.dtype("<f4")),
    types_pb2.DT_DOUBLE: ("double_val", np.dtype("<f8")),
    types_pb2.DT_INT32: ("int_val", np.dtype("<i4")),
    types_pb2.DT_INT64: ("int64_val", np.dtype("<i8")),
}
_TYPE_NAMES = {number: name for name, number in types_pb2.DataType.items()}


def parse_tensor_request(message: predict_pb2.PredictRequest, model: Model, max_rows: int) -> Request:
    signature = model.signature(message.model_spec.signature_name)
    for name in message.output_filter:
        if name != OUTPUT:
            raise BadRequest(f"Unknown output {shown(name)}. The model gives {OUTPUT!r}.")
    tensors = {column: message.inputs[name] for name, column in signature.resolve(message.inputs).items()}
    shapes = {name: _shape(signature.columns[name], tensor) for name, tensor in tensors.items()}
    rows = count_rows({name: shape[0] for name, shape in shapes.items()}, max_rows)
    values = {}
    for name, tensor in tensors.items():
        read = _numbers if signature.columns[name].kind == "dense" else _strings
        values[name] = read(name, tensor, shapes[name])
    return Request(signature.score, signature.to_batch(values, rows))


def _shape(column: Column, tensor: tensor_pb2.TensorProto) -> list[int]:
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    if column.kind == "multi_hot":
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
