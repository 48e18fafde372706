import math
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from clickrank.logs.reader import parse_times
from transforms.encoders.time import hours_since_1970

SPELLINGS = [
    *(
        "2026-03-01T05:30:15",
        "2026-03-01 05:30",
        "2026-07-01 23:59:59.250",
        "2026/03/01 05:30:15",
        "2024-02-29",
    ),
    *(
        "2026-03-01T05:30:15Z",
        "2026-03-01T05:30:15+05:30",
        "2026-03-01 05:30:15-0330",
        "2026-01-01T00:00:00-08",
    ),
    *("1772343015", "1772343015.5", "1772343015250", "1772343015250000", "20260301", "20260301053015"),
]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "America/St_Johns", "Etc/GMT-8"])
def test_a_request_and_the_reader_mean_the_same_instant(zone):
    read = parse_times(pa.array(SPELLINGS), zone).cast(pa.int64()).to_numpy()
    np.testing.assert_allclose(
        hours_since_1970(tf.constant(SPELLINGS), zone) * 3600, read / 1000, atol=1, rtol=0
    )


def test_milliseconds_alone_and_what_is_no_time():
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()
    assert hours_since_1970(tf.constant([f"{noon * 1000:.0f}"]), "Asia/Tokyo").numpy().tolist() == [
        noon / 3600
    ]
    assert all(map(math.isnan, hours_since_1970(tf.constant(["", "soon", "17", "03/04/2026"]), "UTC")))
