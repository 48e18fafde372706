import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clickrank.errors import ClickrankError
from clickrank.runs.training_job import Shard
from tests.trainer.jobs import make_rows, make_spec, write_shards
from trainer.fitting.batches import Feed, padded, shuffled
from trainer.fitting.pieces import Piece, down_sample, find_pieces, hold_out, share_out
from trainer.fitting.plan import automatic_batch

SPEC, ROWS = make_spec(), 1003


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """Each row's weight is its number."""
    rows, folder = (
        make_rows(SPEC, ROWS) | {"weight": np.arange(ROWS, dtype="f4")},
        tmp_path_factory.mktemp("rows"),
    )
    return find_pieces(write_shards(folder / "rows", rows, 100))


def first(stream, count, column="weight"):
    values = itertools.chain.from_iterable(rows[column].tolist() for rows in stream)
    return list(itertools.islice(values, count))


def numbers(pieces):
    return [int(number) for piece in pieces for number in piece.read()["weight"]]


def test_each_pass_holds_every_row_once_in_a_new_order(pieces):
    seen = first(shuffled(pieces, 300, (0,)), 2 * ROWS)
    assert sorted(seen[:ROWS]) == sorted(seen[ROWS:]) == list(range(ROWS))
    assert seen[:ROWS] not in (seen[ROWS:], list(range(ROWS)), first(shuffled(pieces, 300, (1,)), ROWS))


def test_every_batch_has_its_share_of_the_clicks(pieces):
    labels = np.array(first(shuffled(pieces, ROWS, (0,)), ROWS, "label"))
    assert np.abs(labels[:1000].reshape(-1, 50).sum(axis=1) - 50 * labels.mean()).max() <= 1


def test_only_a_window_of_rows_is_read_ahead(pieces, monkeypatch):
    read, original = [], Piece.read
    monkeypatch.setattr(Piece, "read", lambda piece: read.append(piece.rows) or original(piece))
    next(shuffled(pieces, 300, (0,), skip=5 * ROWS + 600))
    assert 0 < sum(read) <= 400


@settings(max_examples=20)
@given(skip=st.integers(0, 2500), window=st.integers(1, 2000), rate=st.sampled_from([1, 0.3]))
def test_a_resumed_stream_goes_on_where_it_stopped(pieces, skip, window, rate):
    sampled = down_sample(pieces, rate)
    whole = first(shuffled(sampled, window, (3,)), skip + 200)
    assert first(shuffled(sampled, window, (3,), skip), 200) == whole[skip:]


def test_down_sampling_keeps_every_click(pieces):
    sampled, clicks = down_sample(pieces, 0.25), sum(piece.read()["label"].sum() for piece in pieces)
    labels = first(shuffled(sampled, 300, (0,)), sum(piece.kept for piece in sampled), "label")
    assert sum(labels) == clicks
    assert len(labels) - clicks == pytest.approx((ROWS - clicks) / 4, abs=len(pieces))


def test_held_out_rows_never_train_and_are_not_the_newest(pieces):
    training, validation = map(numbers, hold_out(pieces, 0.1))
    assert sorted(training + validation) == list(range(ROWS))
    assert len(validation) == pytest.approx(100, abs=len(pieces))
    assert min(validation) == 0
    assert max(training) == ROWS - 1


@pytest.mark.parametrize("workers", [1, 2, 7, 50])
def test_workers_get_equal_shares_of_different_rows(pieces, workers):
    shares = [numbers(share) for share in share_out(pieces, workers)]
    assert list(itertools.chain(*shares)) == list(range(ROWS))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_validation_pads_its_last_batch_and_drops_no_row(pieces):
    dataset = Feed(lambda: padded(pieces, 4 * 256, SPEC), SPEC, 256).dataset()
    weights = np.concatenate([batch["weight"] for batch in dataset.take(5).as_numpy_iterator()])
    assert weights.tolist() == [*range(ROWS), *[0] * (1024 - ROWS), *range(256)]


def test_a_damaged_shard_is_named(tmp_path):
    (tmp_path / "cut.arrow").write_bytes(b"ARROW1")
    with pytest.raises(ClickrankError, match=r"cut\.arrow: cannot read"):
        find_pieces([Shard(uri=str(tmp_path / "cut.arrow"), rows=5)])[0].read()


@pytest.mark.parametrize(
    ("rows", "replicas", "batch"), [(10, 1, 32), (120_000, 1, 512), (10**9, 1, 4096), (120_000, 3, 513)]
)
def test_the_batch_follows_the_row_count(rows, replicas, batch):
    assert automatic_batch(rows, replicas) == batch
