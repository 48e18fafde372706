"""Arrow columns as the tensors that the graph takes, without a Python object for each value."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from clickrank.logs.reader.parsed import shortened
from clickrank.schema.columns import Column
from clickrank.schema.signature import PLACES, ModelInputs, raw_form

_FEW_STRINGS = 512
_NO_TOKEN = pa.array([""])


def raw_tensors(rows: pa.RecordBatch, inputs: ModelInputs) -> dict[str, tf.Tensor]:
    """The arguments of `serving_default`, from a batch in the reader's schema."""
    tensors = {c.name: _matrix(_with_weights(rows, c), c) for c in inputs.columns if raw_form(c).shape}
    # Making a tensor costs more than a hundred values do, so columns of one type cross over together.
    for dtype, convert in (("string", string_tensor), ("float32", _number_tensor)):
        if names := [c.name for c in inputs.columns if raw_form(c) == (dtype, ())]:
            joined = convert(pa.concat_arrays([_plain(rows[name]) for name in names]))
            columns = tf.raw_ops.Unpack(value=tf.reshape(joined, [len(names), len(rows)]), num=len(names))
            tensors |= zip(names, columns, strict=True)
    return {key: tensors[name] for name, key in inputs.keys().items()}


def coded_tensors(rows: pa.RecordBatch, inputs: ModelInputs) -> dict[str, tf.Tensor]:
    """`raw_tensors`, with only the distinct values of the `coded` columns, and with `PLACES`."""
    keys, coded = inputs.keys(), {name: rows[name].dictionary_encode() for name in inputs.coded}
    others = ModelInputs(columns=[column for column in inputs.columns if column.name not in coded])
    found = raw_tensors(rows, others)
    tensors = {keys[name]: found[key] for name, key in others.keys().items()}
    if not coded:
        return tensors
    values = pa.concat_arrays([part for own in coded.values() for part in (own.dictionary, _NO_TOKEN)])
    columns = tf.split(string_tensor(values), np.array([len(own.dictionary) + 1 for own in coded.values()]))
    places = np.array([places_of(own) for own in coded.values()]).T.astype(np.int64, order="C")
    tensors |= zip((keys[name] for name in coded), columns, strict=True)
    return tensors | {PLACES: tf.constant(places)}


def places_of(coded: pa.DictionaryArray) -> np.ndarray:
    """Each row's place in the dictionary. That of a missing value lies just past its end."""
    return (coded.indices.fill_null(len(coded.dictionary)) if coded.null_count else coded.indices).to_numpy()


def as_ragged(padded: tf.Tensor) -> tf.RaggedTensor:
    """A list column as the transform graph takes it. The padding stays, and counts for nothing."""
    rows, length = tf.unstack(tf.shape(padded, tf.int64))
    return tf.RaggedTensor.from_row_splits(
        tf.reshape(padded, [-1]), tf.range(rows + 1) * length, validate=False
    )


def as_requested(rows: pa.RecordBatch, column: Column) -> pa.Array:
    """A column of parsed rows with the values that a request would hold."""
    return _plain(_with_weights(rows, column))


def _with_weights(rows: pa.RecordBatch, column: Column) -> pa.Array:
    """The graph takes a weighted list as a request has it: as items such as `3:0.7`."""
    if not column.weight_separator:
        return rows[column.name]
    ids, weights = rows[column.name], rows[column.weights_name].flatten().cast(pa.string())
    items = pc.binary_join_element_wise(ids.flatten(), weights, column.weight_separator)
    return pa.ListArray.from_arrays(pc.subtract(ids.offsets, ids.offsets[0]), items)


def _plain(values: pa.Array) -> pa.Array:
    """A time goes in as the text of its milliseconds."""
    return values.cast(pa.int64()).cast(pa.string()) if pa.types.is_timestamp(values.type) else values


def string_tensor(strings: pa.Array) -> tf.Tensor:
    """A null becomes the empty string."""
    if len(strings) <= _FEW_STRINGS:  # Then an op's fixed cost outweighs the Python objects.
        values = strings.to_numpy(zero_copy_only=False)
        if strings.null_count:
            values[np.equal(values, None)] = ""  # type: ignore[call-overload]
        return tf.constant(values, tf.string)
    strings = strings.fill_null("") if strings.null_count else strings
    _, offset_buffer, text = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(strings) + 1, 4 * strings.offset)
    joined = text[offsets[0] : offsets[-1]].to_pybytes() if text else b""
    return tf.raw_ops.Substr(input=[joined], pos=offsets[:-1] - offsets[0], len=np.diff(offsets))


def _number_tensor(numbers: pa.Array) -> tf.Tensor:
    """A null becomes NaN."""
    return tf.constant(numbers.to_numpy(zero_copy_only=False), tf.float32)


def _matrix(lists: pa.Array, column: Column) -> tf.Tensor:
    if raw_form(column).is_list:
        return _padded(shortened(lists, column))
    return tf.reshape(_number_tensor(lists.flatten()), [len(lists), column.width])


def _padded(lists: pa.ListArray) -> tf.Tensor:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    slots = np.arange(lengths.max(initial=1))
    places = (np.cumsum(lengths) - lengths)[:, None] + slots
    tokens = lists.flatten().take(pa.array(places.ravel(), mask=(slots >= lengths[:, None]).ravel()))
    return tf.reshape(string_tensor(tokens), places.shape)
