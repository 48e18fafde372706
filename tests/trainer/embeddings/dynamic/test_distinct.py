import collections

import numpy as np
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from trainer.embeddings.dynamic.distinct import distinct_ids

KEYS = st.integers(0, 7) | st.sampled_from([2**62, 2**63 - 1])


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 2), KEYS), max_size=12))
@example([(0, 4), (1, 5), (2, 6)])
@example([(0, 8), (1, 8), (0, 8)])
def test_ids_are_told_apart_by_table_and_key(ids):
    tables, keys = map(tf.constant, np.array(ids, np.int64).reshape(-1, 2).T)
    found = distinct_ids(tables, keys, 3)
    pairs = list(zip(found.tables.numpy(), found.keys.numpy(), strict=True))
    assert list(zip(pairs, found.counts.numpy(), strict=True)) == list(collections.Counter(ids).items())
    assert [pairs[place] for place in found.places.numpy()] == ids
