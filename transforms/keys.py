"""Tokens as 63-bit keys. Counting and the graph both call this, so they cannot disagree.

A table of keys is several times smaller and faster than one of strings, and its file has no trouble with
a token that holds a line break. Two of 200 million tokens share a key, and so a row, one time in 500.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from clickrank.schema.counters import CounterLayout
from transforms.tensors import string_tensor

_KEY_SPACE = (1 << 63) - 1
_HEX_DIGITS = 16


def fingerprints(tokens: tf.Tensor) -> tf.Tensor:
    """FarmHash's Fingerprint64, which TensorFlow promises never to change."""
    return tf.strings.to_hash_bucket_fast(tokens, _KEY_SPACE)


def salt(column: str) -> int:
    """Keeps the keys of different columns apart in the one vocabulary table that they share."""
    return int.from_bytes(hashlib.sha256(column.encode()).digest()[:8]) >> 1


def vocabulary_keys(tokens: tf.Tensor, salts: Any, modulo: int | None) -> tf.Tensor:
    """`salts` broadcasts to `tokens`. With `modulo`, hex ids that agree modulo it get the same key."""
    keys = fingerprints(tokens)
    if modulo:
        keys = tf.where(tf.strings.regex_full_match(tokens, "[0-9a-fA-F]{1,16}"), _hex(tokens, modulo), keys)
    return tf.bitwise.bitwise_xor(keys, salts)


def counter_keys(tokens: Mapping[str, tf.Tensor], layout: CounterLayout) -> tf.Tensor:
    """[rows, counters], from each column's tokens by name. A missing token is counted like any other."""
    joined = [
        tf.strings.join([tokens[name] for name in names], "\x1f") if names[1:] else tokens[names[0]]
        for names in map(layout.ids_of, layout.counters)
    ]
    salts = np.array([salt("\x1f".join(names)) for names in layout.counters], np.int64)
    return vocabulary_keys(tf.stack(joined, axis=1), salts, None)


def keys_of(rows: pa.RecordBatch, layout: CounterLayout) -> np.ndarray:
    """`counter_keys` for parsed rows."""
    names = {name for counter in layout.counters for name in layout.ids_of(counter)}
    return counter_keys({name: string_tensor(rows[name]) for name in names}, layout).numpy()


def _hex(tokens: tf.Tensor, modulo: int) -> tf.Tensor:
    digit_of = np.zeros(256, np.int64)
    for character in "0123456789abcdefABCDEF":
        digit_of[ord(character)] = int(character, 16)
    # By a token's length, what each of its digits is worth. Reduced first, so that no sum overflows.
    worth = [
        [pow(16, length - 1 - place, modulo) if place < length else 0 for place in range(_HEX_DIGITS)]
        for length in range(_HEX_DIGITS + 1)
    ]
    characters = tf.cast(tf.io.decode_raw(tokens, tf.uint8, fixed_length=_HEX_DIGITS), tf.int32)
    lengths = tf.minimum(tf.strings.length(tokens), _HEX_DIGITS)
    terms = tf.gather(digit_of, characters) * tf.gather(np.array(worth, np.int64), lengths)
    return tf.reduce_sum(terms, axis=-1) % modulo
