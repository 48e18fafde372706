"""Gives a value one token inside the export, for requests that no reader has seen."""

import functools

import tensorflow as tf

from clickrank.schema.spelling import REWRITES, REWRITTEN


def respelt(columns: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """These string tensors, of any shapes, with `True` as `true`, `260.0` as `260`, and so on."""
    if not columns:
        return {}
    flat = [tf.reshape(tokens, [-1]) for tokens in columns.values()]
    tokens = tf.concat(flat, axis=0)

    def rewritten() -> tf.Tensor:
        return functools.reduce(lambda text, rule: tf.strings.regex_replace(text, *rule), REWRITES, tokens)

    # One search through all the text costs far less than one for each token, and as a rule finds nothing.
    text = tf.strings.reduce_join(tokens, separator="\n")
    needed = tf.strings.regex_full_match(text, rf"(?:\C*\n)?(?:{REWRITTEN})(?:\n\C*)?")
    parts = tf.split(tf.cond(needed, rewritten, lambda: tokens), [tf.size(part) for part in flat])
    return {key: tf.reshape(part, tf.shape(x)) for (key, x), part in zip(columns.items(), parts, strict=True)}
