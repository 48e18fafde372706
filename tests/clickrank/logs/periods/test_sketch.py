import numpy as np
import pyarrow as pa
import pytest

from clickrank.logs.periods.sketch import Sketch, row_hashes


def rows(seed, count, users):
    random = np.random.default_rng(seed)
    return pa.table(
        {"click": random.integers(0, 2, count), "user": (random.zipf(1.2, count) % users).astype(str)}
    )


def sketch(*tables):
    return Sketch.joined(Sketch.of(row_hashes(table)) for table in tables)


@pytest.mark.parametrize("users", [20, 500, 20_000, 10**9])
@pytest.mark.parametrize("scale", [0.2, 1, 5])
def test_rows_that_are_equal_by_nature_are_no_copies(users, scale):
    first, second = sketch(rows(0, 20_000, users)), sketch(rows(1, int(20_000 * scale), users))
    assert max(first.copied_from(second), second.copied_from(first)) < 0.05
    assert second.doubled() < 0.05


@pytest.mark.parametrize("users", [20, 20_000, 10**9])
def test_a_reordered_copy_is_found_however_it_is_split(users):
    day = rows(0, 20_000, users)
    shuffled = day.take(np.random.default_rng(0).permutation(len(day)))
    assert sketch(shuffled[:7000], shuffled[7000:]).copied_from(sketch(day)) == 1


def test_a_cumulative_export_and_a_doubled_one():
    first, second = (pa.table({"id": np.arange(start, start + 9000).astype(str)}) for start in (0, 9000))
    assert sketch(first).copied_from(sketch(first, second)) == 1
    assert sketch(first, second).copied_from(sketch(first)) == pytest.approx(0.5, abs=0.05)
    assert sketch(first, first).doubled() > 0.9


def test_each_type_of_value_counts():
    table = pa.table(
        {
            "token": [
                "a",
                "a",
                "a",
                "a",
                "a",
                "a",
                None,
                "a long token with 1 inside",
                "a long token with 2 inside"[::-1],
            ],
            "tags": [["x"], ["x"], ["y"], [], ["x"], ["x"], ["x"], ["x"], ["x"]],
            "number": pa.array([1, 1, 1, 1, None, 1, 1, 1, 1], pa.float32()),
            "time": pa.array([5, 5, 5, 5, 5, 6, 5, 5, 5], pa.timestamp("ms")),
        }
    )
    hashes = row_hashes(table)
    assert hashes[0] == hashes[1] == row_hashes(table[1:])[0]
    assert len(set(hashes.tolist())) == 8
