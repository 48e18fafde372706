"""Folders as Spark, Hive, pandas and Delta write them."""

import base64
import gzip
import json
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.logs.periods import fingerprint
from clickrank.logs.reader import planning
from clickrank.storage.workdir import Workdir
from tests.clickrank.logs.reader.logs import SHOP, read, save

DATA = DataConfig(columns=SHOP)
HEAD = "click,price,site_id\n"
TABLE = pa.table({"click": [1, 0, 1], "price": [1.0, 2.0, 3.0], "site_id": ["a/b c", "d", None]})


def rows_of(path):
    rows = [row for parsed in reader.read_log(str(path), DATA) for row in parsed.rows.to_pylist()]
    return sorted(rows, key=lambda row: row["price"])


def put(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pa.Table):
        return pq.write_table(content, folder / name)
    return save(folder, content, name)


@pytest.mark.parametrize("partitions", [["site_id"], ["click", "site_id"]])
def test_partitions_are_columns(tmp_path, partitions):
    pq.write_to_dataset(TABLE, tmp_path, partitions)
    assert rows_of(tmp_path) == TABLE.to_pylist()
    layout = reader.sniff(reader.find_files(str(tmp_path))[-1], DataConfig())
    (parsed,) = reader.read_columns(layout, DataConfig())
    assert parsed.rows.schema.names[-len(partitions) :] == partitions


@pytest.mark.parametrize("content", ["price,click\n2,1\n", "1\x012\n", '{"click": 1, "price": 2}\n'])
def test_partitions_of_text_files(tmp_path, content):
    for site in "ab":
        put(tmp_path, f"site_id={site}/000000_0", content)
    assert rows_of(tmp_path) == [{"click": 1, "price": 2, "site_id": site} for site in "ab"]


def test_a_stored_column_wins_over_a_folder(tmp_path):
    put(tmp_path, "site_id=x/part-0.parquet", TABLE)
    assert rows_of(tmp_path) == TABLE.to_pylist()


@pytest.mark.parametrize("empty", [TABLE[:0], pa.table({}), "", HEAD, gzip.compress(b"")])
def test_a_part_may_have_no_rows(tmp_path, empty):
    put(tmp_path, "part-00000", empty)
    with pytest.raises(reader.NoRowsError):
        rows_of(tmp_path)
    put(tmp_path, "part-00001", TABLE)
    assert rows_of(tmp_path) == TABLE.to_pylist()
    assert reader.sniff_log(reader.find_files(str(tmp_path)), DATA).uri.endswith("00001")


def test_an_empty_file_that_is_no_part_is_a_failed_export(tmp_path):
    put(tmp_path, "europe.csv", "")
    put(tmp_path, "asia.csv", TABLE)
    with pytest.raises(DataError, match=r"europe\.csv: the file is empty"):
        rows_of(tmp_path)


@pytest.mark.parametrize("head", [HEAD, ""])
def test_the_layout_is_guessed_once_for_files_that_share_it(tmp_path, monkeypatch, head):
    guessed, guess = [], planning.split_header
    monkeypatch.setattr(planning, "split_header", lambda *args: guessed.append(1) or guess(*args))
    for number in range(3):
        put(tmp_path, f"{number}.csv", f"{head}1,{number},a\n")
    put(tmp_path, "3.csv", "site_id;price;click\na;3;1\n")
    assert rows_of(tmp_path) == [{"click": 1, "price": price, "site_id": "a"} for price in range(4)]
    assert len(guessed) == 2


@pytest.mark.parametrize("older", ["click,price\n1,1\n", TABLE[:1].drop_columns("site_id")])
def test_a_file_may_be_allowed_to_lack_an_input(tmp_path, older):
    put(tmp_path, "1", older)
    put(tmp_path, "2", HEAD + "1,2,a\n")
    chunks = reader.plan_log(reader.find_files(str(tmp_path)), DATA, may_lack=frozenset(["site_id"]))
    first, second = (parsed for chunk in chunks for parsed in reader.read_chunk(chunk))
    assert first.rows.to_pylist() == [{"click": 1, "price": 1, "site_id": None}]
    assert first.warnings == {"site_id is not in this file, so it is missing there": 1}
    assert (second.rows["site_id"].to_pylist(), second.warnings) == (["a"], {})


def commit(folder, version, *actions):
    put(folder, f"_delta_log/{version:020d}.json", "".join(json.dumps(action) + "\n" for action in actions))


def table_of(folder, **settings):
    """The actions that create a table."""
    types = {"click": "long", "price": "double", "site_id": "string"}
    fields = [{"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in types.items()]
    features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors",))
    metadata = {
        "id": folder.name,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": [],
        "configuration": settings,
    }
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}, {"metaData": metadata}


def add(name, deleted=()):
    """The action that adds a file. Its deletion vector is inline: a Roaring bitmap in Z85."""
    action = {"path": f"k=a%20b/{name}.parquet", "partitionValues": {}, "size": 1, "modificationTime": 0}
    action |= {"dataChange": True, "stats": json.dumps({"numRecords": len(TABLE)})}
    if deleted:
        bitmap = struct.pack("<IQIIIHHI", 1681511377, 1, 0, 12346, 1, 0, len(deleted) - 1, 16)
        bitmap += struct.pack(f"<{len(deleted)}H", *deleted)
        z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
        text = "".join(
            z85[digit - 33] for digit in base64.a85encode(bitmap, pad=True).replace(b"z", b"!" * 5)
        )
        sizes = {"sizeInBytes": len(bitmap), "cardinality": len(deleted)}
        action["deletionVector"] = {"storageType": "i", "pathOrInlineDv": text, **sizes}
    return {"add": action}


def remove(name, deleted=()):
    return {"remove": add(name, deleted)["add"] | {"deletionTimestamp": 1 << 42}}


@pytest.fixture
def delta(tmp_path):
    (tmp_path / "k=a b").mkdir()
    for name in ("old", "new", "uncommitted"):
        pq.write_table(TABLE, tmp_path / f"k=a b/{name}.parquet", row_group_size=2)
    commit(tmp_path, 0, *table_of(tmp_path), add("old"))
    commit(tmp_path, 1, add("new"), remove("old"))
    return tmp_path


@pytest.mark.parametrize("below", ["", "k=a b", "*/*.parquet"])
def test_a_delta_table_gives_its_current_files(delta, below, monkeypatch):
    assert reader.find_files(str(delta / below)) == [str(delta / "k=a b/new.parquet")]
    monkeypatch.chdir(delta)
    assert [uri.rpartition("/")[2] for uri in reader.find_files(below or ".")] == ["new.parquet"]


@pytest.mark.parametrize("checkpoint", [False, True])
@pytest.mark.parametrize(("deleted", "prices"), [([0], [2, 3]), ([1, 2], [1])])
def test_a_deletion_vector_takes_out_its_rows_and_no_others(delta, deleted, prices, checkpoint):
    commit(delta, 2, add("new", deleted), remove("new"), add("old"))
    if checkpoint:
        DeltaTable(delta).create_checkpoint()
        for version in range(2):
            (delta / f"_delta_log/{version:020d}.json").unlink()
    assert [row["price"] for row in rows_of(delta)] == sorted([1, 2, 3, *prices])
    assert read(delta / "k=a b/new.parquet", chunk_bytes=1).column("price") == prices


def test_a_deletion_vector_changes_the_fingerprint_of_its_file(delta, tmp_path_factory):
    files, workdir = reader.find_files(str(delta)), Workdir(str(tmp_path_factory.mktemp("work")))
    (before,) = fingerprint.identify(files, DATA, workdir).values()
    fingerprint.memorize([before], DATA, workdir)
    commit(delta, 2, add("new", [1]), remove("new"))
    assert fingerprint.identify(files, DATA, workdir)[files[0]].content != before.content


def test_a_delta_table_that_would_be_misread_is_refused(delta):
    commit(delta, 2, add("lost"))
    with pytest.raises(DataError, match=r"lost\.parquet: the Delta table's log lists this file"):
        reader.find_files(str(delta))
    commit(delta, 3, *table_of(delta, **{"delta.columnMapping.mode": "name"}))
    with pytest.raises(DataError, match="column mapping"):
        reader.find_files(str(delta))
    (delta / f"_delta_log/{1:020d}.json").unlink()
    with pytest.raises(DataError, match="Delta table's log cannot be read"):
        reader.find_files(str(delta))


@pytest.mark.parametrize(
    ("sign", "name"), [(".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_other_tables_with_a_log_are_refused_by_name(tmp_path, sign, name):
    put(tmp_path, "data/k=a/part-0.parquet", TABLE)
    put(tmp_path, sign, "{}")
    with pytest.raises(DataError, match=f"{name} table"):
        reader.find_files(str(tmp_path))


def test_a_work_folder_among_the_logs_is_skipped(tmp_path):
    for name in ("log.csv", "work/run.lock", "work/store/part-0.parquet"):
        put(tmp_path, name, HEAD)
    assert reader.find_files(str(tmp_path)) == [str(tmp_path / "log.csv")]
