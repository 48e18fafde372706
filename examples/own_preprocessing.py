"""Your own tf.Transform function. In the config:

code:
  preprocessing: own_preprocessing.py:preprocessing_fn
  derived: [{name: price_over_mean, kind: dense}, {name: tag_count, kind: categorical}]
"""

import tensorflow as tf
import tensorflow_transform as tft


def preprocessing_fn(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    price = inputs["price"]  # NaN where it is missing.
    return {
        "price_over_mean": price / tft.mean(tf.boolean_mask(price, tf.math.is_finite(price))),
        "tag_count": inputs["tags"].row_lengths(),
        "site": tf.strings.lower(inputs["site"]),  # Replaces the log's column.
    }
