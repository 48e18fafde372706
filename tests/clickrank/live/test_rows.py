"""What training does to a share of the live blocks."""

import numpy as np

from clickrank.live.counts import live_block, tally
from clickrank.live.rows import _degrade

NOW = 29_000_000


def test_a_training_row_has_all_counts_none_or_those_of_a_server_that_has_just_started():
    minutes = NOW - np.tile(np.arange(1, 500), 2)
    keys, times = np.repeat([1, 2], 499), np.arange(2000).repeat(2)
    minutes[keys == 2] -= 100
    buckets, asked = tally(keys, minutes, np.ones(998), minutes % 2), np.array([[1, 2]])
    whole, *short = (live_block([buckets.since(NOW - age)], asked, NOW) for age in (999, 10, 60, 0))
    blank = _degrade(block := whole.repeat(len(times), axis=0), times)
    shares = [np.mean((block == own).all(axis=1)) for own in (whole, *short)]
    np.testing.assert_allclose(
        [*shares, sum(shares), blank.mean()], [0.7, 0.05, 0.05, 0.2, 1, 0.2], atol=0.02
    )
    np.testing.assert_array_equal(block[::2], block[1::2])
