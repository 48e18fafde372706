import numpy as np
import pytest
import tensorflow as tf

from clickrank.errors import DataError
from clickrank.schema.columns import CRITEO_COLUMNS
from tests.clickrank.logs.reader.logs import SHOP, joined, read, save
from transforms import logs

MULTI_HOT = [c.model_copy(update={"kind": "multi_hot"}) if c.name[0] == "C" else c for c in CRITEO_COLUMNS]


def example(features):
    record = tf.train.Example()
    for name, values in features.items():
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
        getattr(record.features.feature[name], kind).value.extend(values)
    return record.SerializeToString()


def write(path, records, compression=None):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return path


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_the_reference_records_read_as_their_tsv(tmp_path, compression):
    draw = np.random.default_rng(0)
    names = ["label", *(f"dense-feature-{n}" for n in range(1, 14))]
    names += [f"sparse-feature-{n}" for n in range(14, 40)]
    rows = [
        [
            [row % 2],
            *draw.random((13, 1)).tolist(),
            *(draw.integers(99, size=1 + n % 3).tolist() for n in range(26)),
        ]
        for row in range(20)
    ]
    records = write(
        tmp_path / "records", [example(dict(zip(names, row, strict=True))) for row in rows], compression
    )
    tsv = save(tmp_path, joined([[",".join(map(str, values)) for values in row] for row in rows]))
    result = read(records, MULTI_HOT, via=logs)
    assert result == read(tsv, MULTI_HOT, via=logs)
    assert result.rows[0]["C3"] == list(map(str, rows[0][16]))


def test_own_names_absent_features_and_bad_records(tmp_path):
    records = [
        example({"click": [1], "site_id": [b"a"]}),
        example({"click": [2], "site_id": [b"b"]}),
        example({"click": [0], "site_id": [b"c", b"d"]}),
        example({"click": [0]}),
    ]
    result = read(write(tmp_path / "records", records), SHOP, via=logs)
    assert result.rows == [
        {"click": 1, "price": None, "site_id": "a"},
        {"click": 0, "price": None, "site_id": None},
    ]
    assert result.bad_lines == [2, 3]
    assert result.warnings == {"price: no record has this feature, so it is missing throughout": 4}


def test_damage_is_a_data_error(tmp_path):
    good = example({"click": [1], "site_id": [b"a"]})
    path = write(tmp_path / "records", [good, b"\xff\xff"])
    with pytest.raises(DataError, match=r"records:1: .* no tf\.Example"):
        read(path, via=logs)
    path.write_bytes(write(path, [good] * 3).read_bytes()[:-5])
    with pytest.raises(DataError, match="truncated or damaged"):
        read(path, via=logs)
    with pytest.raises(DataError, match="no label"):
        read(write(path, [example({"site_id": [b"a"]})]), via=logs)
