"""The user's `preprocessing_fn` (`code.preprocessing`), as a tf.Transform graph before the encoders."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
import tensorflow_transform as tft

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ConfigError
from clickrank.schema.columns import Column
from clickrank.schema.signature import ModelInputs, raw_form
from clickrank.storage.documents import Document
from clickrank.user_code.loading import UserFunction
from transforms.encoders.time import hours_since_1970
from transforms.loaded import load, load_shared
from transforms.tensors import as_ragged, raw_tensors

FOLDER = "derivation"
"""Below a transform's features, and so in each release."""
_FILE_NAME = "derivation.json"


class Derivation(Document):
    """What a fitted graph reads and gives."""

    key: str
    """Of its entry in the store. A warm start keeps it."""
    inputs: ModelInputs
    columns: list[Column]
    """Those that it adds or replaces."""

    def save_in(self, folder: str) -> None:
        self.save(storage.join(folder, _FILE_NAME))


class CheckedFunction:
    """The user's function with the graph's keys around it. `columns` is known once it has been traced."""

    def __init__(self, config: Config) -> None:
        self._function, self._config = config.code.function("preprocessing"), config
        # The text of a weighted item differs between a parsed log and a request.
        logged = [c for c in config.graph_inputs.columns if c not in config.added_history]
        self.inputs = ModelInputs(columns=[column for column in logged if not column.weight_separator])
        self.columns: list[Column] = []

    @tf.autograph.experimental.do_not_convert
    def preprocessing_fn(self, tensors: Mapping[str, Any]) -> dict[str, tf.Tensor]:
        function, config = self._function, self._config
        inputs = {c.name: _for_the_user(tensors[self.inputs.key(c.name)], c) for c in self.inputs.columns}
        outputs = function(dict(inputs))
        if not isinstance(outputs, Mapping):
            raise ConfigError(
                f"{function} must return a dict of tensors; it gave a {type(outputs).__name__}."
            )
        outputs = {name: value for name, value in outputs.items() if value is not inputs.get(name)}
        derived = [column.name for column in config.code.derived]
        allowed = [c for c in config.encoded.inputs if c.name in inputs or c.name in derived]
        if unknown := [name for name in outputs if name not in {column.name for column in allowed}]:
            raise ConfigError(
                f"{function} returns {unknown[0]!r}, which is no column that it could replace. "
                "List a new column, with its kind, in code.derived."
            )
        if absent := [name for name in derived if name not in outputs]:
            raise ConfigError(f"{function} does not return {absent[0]!r}, which code.derived lists.")
        if not outputs:
            raise ConfigError(f"{function} adds no column, and changes none.")
        self.columns = [column for column in allowed if column.name in outputs]
        return {f"output_{at}": _checked(function, outputs[c.name], c) for at, c in enumerate(self.columns)}


@dataclass(frozen=True)
class FittedDerivation:
    folder: str

    @property
    def description(self) -> Derivation:
        return Derivation.load(storage.join(self.folder, _FILE_NAME))

    def in_graph(self, raw: Mapping[str, Any]) -> dict[str, Any]:
        """For another `preprocessing_fn`: the raw columns by name, with the derived ones among them."""
        about, location = self.description, storage.join(self.folder, "transform_fn")
        graph = tft.make_and_track_object(lambda: load(location), name="derivation")
        some = next(iter(raw.values()))
        rows = some.nrows(tf.int32) if isinstance(some, tf.RaggedTensor) else tf.shape(some)[0]
        outputs = graph.transform_fn(
            {
                about.inputs.key(c.name): raw[c.name] if c.name in raw else _missing(c, rows)
                for c in about.inputs.columns
            }
        )
        found = {column: outputs[f"output_{at}"] for at, column in enumerate(about.columns)}
        return {**raw, **{c.name: as_ragged(x) if raw_form(c).is_list else x for c, x in found.items()}}

    def apply(self, rows: pa.RecordBatch, about: Derivation) -> dict[str, pa.Array]:
        """The derived columns of a batch. Both are in the reader's schema."""
        present = about.inputs.model_copy(
            update={"columns": [c for c in about.inputs.columns if c.name in rows.schema.names]}
        )
        tensors = raw_tensors(rows, present)
        given = {}
        for column in about.inputs.columns:
            key = about.inputs.key(column.name)
            if column not in present.columns:
                given[key] = _missing(column, len(rows))
            else:
                tensor = tensors[present.key(column.name)]
                given[key] = as_ragged(tensor) if raw_form(column).is_list else tensor
        outputs = load_shared(storage.join(self.folder, "transform_fn")).transform_fn(given)
        return {c.name: _array(outputs[f"output_{at}"].numpy(), c) for at, c in enumerate(about.columns)}


def _for_the_user(tensor: Any, column: Column) -> Any:
    """What a request and a parsed log spell differently, such as a list's padding, is made the same."""
    if column.kind == "time":
        return tf.floor(hours_since_1970(tensor, column.zone) * 3600 + 1e-4)
    if not raw_form(column).is_list:
        return tensor
    tokens = _without_padding(tensor)
    return tokens[:, -column.max_length :] if column.keeps_its_end else tokens[:, : column.max_length]


def _without_padding(lists: tf.RaggedTensor) -> tf.RaggedTensor:
    return tf.ragged.boolean_mask(lists, tf.strings.length(lists) > 0)


def _checked(function: UserFunction, value: Any, column: Column) -> tf.Tensor:
    """One output in its column's raw form. A list is padded to its `max_length`."""
    form = raw_form(column)
    if isinstance(value, tf.SparseTensor) and value.shape.rank == 2:
        value = tf.RaggedTensor.from_sparse(value)
    is_tensor = isinstance(value, tf.Tensor) or (form.is_list and isinstance(value, tf.RaggedTensor))
    shapes = [[None, *form.shape], *([] if form.shape else [[None, 1]])]
    fits = is_tensor and any(value.shape.is_compatible_with(shape) for shape in shapes)
    if (
        not fits
        or value.dtype.is_floating > (form.dtype == "float32")
        or (value.dtype == tf.string) > (form.dtype == "string")
    ):
        wanted = "numbers" if form.dtype == "float32" else "strings or whole numbers"
        sizes = "".join(f", {size or 'tokens'}" for size in form.shape)
        found = (
            f"{value.dtype.name} of shape {value.shape}" if hasattr(value, "dtype") else type(value).__name__
        )
        raise ConfigError(
            f"{function}: the {column.kind} column {column.name!r} takes {wanted} of shape [rows{sizes}]; "
            f"received {found}."
        )
    if form.dtype == "float32":
        return tf.reshape(tf.cast(value, tf.float32), [-1, *form.shape])
    text = value if value.dtype == tf.string else tf.strings.as_string(value)
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")  # A cut may fall inside a character.
    if not form.is_list:
        return tf.reshape(text, [-1])
    lists = _without_padding(text if isinstance(text, tf.RaggedTensor) else as_ragged(text))
    lists = lists[:, -column.max_length :] if column.keeps_its_end else lists
    return lists.to_tensor("", shape=[None, column.max_length])


def _missing(column: Column, rows: Any) -> Any:
    """For a column that has left the config since the graph was fitted."""
    form = raw_form(column)
    values = tf.fill([rows, *(size or 1 for size in form.shape)], form.missing)
    return as_ragged(values) if form.is_list else values


def _array(values: np.ndarray, column: Column) -> pa.Array:
    if column.kind == "dense" and column.width > 1:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), column.width)
    if column.kind == "dense":
        return pa.array(values, mask=np.isnan(values))
    present = values != b""
    if values.ndim == 1:
        return pa.array(values, pa.binary(), mask=~present).cast(pa.string())
    offsets = np.concatenate([[0], np.cumsum(present.sum(axis=1))]).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(values[present], pa.binary()).cast(pa.string()))
