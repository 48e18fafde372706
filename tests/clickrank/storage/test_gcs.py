import gzip
import io
import random
from concurrent.futures import ThreadPoolExecutor

import google.auth
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank import storage
from clickrank.storage import store

pytestmark = pytest.mark.usefixtures("bucket")
LARGE = random.Random(0).randbytes(9 << 20)


@pytest.fixture(params=["local", "gs"])
def root(request, tmp_path):
    return "gs://bucket/work" if request.param == "gs" else str(tmp_path)


def test_a_bucket_lists_as_a_disk_does(root, bucket):
    bucket.page_size = 2
    files = {"a/1": b"x", "a/b/2": b"", "a/c d#?%é": b"xyz", "a/e/f/3": b"xy", "a/g": b"", "ab": b"other"}
    for name, content in files.items():
        storage.write_bytes(f"{root}/{name}", content)

    assert storage.children(f"{root}/a") == storage.children(f"{root}/a/") == ["1", "b", "c d#?%é", "e", "g"]
    assert storage.walk(f"{root}/a") == {"1": 1, "b/2": 0, "c d#?%é": 3, "e/f/3": 2, "g": 0}
    assert storage.children(f"{root}/ab") == storage.children(f"{root}/absent") == []
    assert {name: storage.read_bytes(f"{root}/{name}") for name in files} == files
    assert [storage.is_file(f"{root}{name}") for name in ("/ab", "/a", "/a/", "/absent", "")] == [
        1,
        0,
        0,
        0,
        0,
    ]

    for name in ("a", "absent"):
        storage.remove(f"{root}/{name}")
    assert storage.walk(root) == {"ab": 5}
    storage.remove(f"{root}/ab")
    assert storage.walk(root) == {}


def test_a_failed_write_leaves_the_old_file(root):
    storage.write_bytes(f"{root}/file", b"old")
    with pytest.raises(RuntimeError), storage.open_write(f"{root}/file") as stream:
        stream.write(b"half")
        raise RuntimeError
    assert storage.read_bytes(f"{root}/file") == b"old"


def test_libraries_can_write_through_it_and_close_it(root):
    table = pa.table({"x": range(1000)})
    with storage.open_write(f"{root}/t.parquet") as stream:
        pq.write_table(table, stream)
    with storage.open_write(f"{root}/t.txt") as stream, io.TextIOWrapper(stream) as text:
        text.write("closed early")
    assert pq.read_table(storage.open_read(f"{root}/t.parquet")) == table
    assert storage.read_bytes(f"{root}/t.txt") == b"closed early"


def test_a_large_object_is_written_copied_and_read_in_ranges(bucket):
    storage.write_bytes("gs://bucket/large", LARGE)
    storage.copy("gs://bucket/large", "gs://bucket/copy")
    assert "upload_chunk" in bucket.calls and bucket.calls.count("rewrite") == 2
    with storage.open_read("gs://bucket/copy") as stream:
        assert stream.seek(-10, io.SEEK_END) == len(LARGE) - 10
        assert (stream.read(100), stream.read(1)) == (LARGE[-10:], b"")
        stream.seek(5)
        assert stream.read(5 << 20) == LARGE[5 : 5 + (5 << 20)]
        assert stream.tell() == 5 + (5 << 20)
        assert stream.read() == LARGE[5 + (5 << 20) :]


def test_a_log_replaced_during_a_read_is_an_error_and_no_mixture(bucket):
    bucket.put("log", LARGE)
    with storage.open_read("gs://bucket/log") as stream:
        stream.read(10)
        bucket.put("log", LARGE[::-1])
        with pytest.raises(OSError, match="gs://bucket/log"):
            stream.read()


def test_an_object_stored_compressed_is_read_as_stored(bucket):
    bucket.put("log.gz", packed := gzip.compress(b"rows"), contentEncoding="gzip")
    assert storage.read_bytes("gs://bucket/log.gz") == packed


def test_folder_markers_are_no_files(bucket):
    for name in ("model/", "model/assets/", "model/graph"):
        bucket.put(name, b"")
    store.seal("gs://bucket/model")
    assert list(storage.walk("gs://bucket/model")) == ["graph", store.SEAL]
    assert storage.children("gs://bucket/model") == ["assets", "graph", store.SEAL]
    storage.remove("gs://bucket/model")
    assert not bucket.objects


def test_the_stamp_follows_writes_and_the_checksum_follows_content():
    found = []
    for content in (b"one", b"one", b"two"):
        storage.write_bytes("gs://bucket/file", content)
        found.append(storage.stat("gs://bucket/file"))
    assert len({info.stamp for info in found}) == 3
    assert found[0].checksum == found[1].checksum != found[2].checksum


def test_of_many_creators_exactly_one_wins():
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: storage.create_if_absent("gs://bucket/1.json", b"%d" % n), range(8)))
    assert sum(won) == 1
    assert storage.read_bytes("gs://bucket/1.json") == b"%d" % won.index(True)


@pytest.mark.parametrize("code", [429, 503])
def test_a_creator_whose_answer_was_lost_still_wins(bucket, code):
    bucket.fail("upload", code, times=1, after=True)
    assert storage.create_if_absent("gs://bucket/1.json", b"record")
    assert bucket.calls.count("upload") == 2


def test_a_creator_loses_to_the_same_content_even_after_a_retry(bucket):
    assert storage.create_if_absent("gs://bucket/1.json", b"record")
    bucket.fail("upload", 503, times=1)
    assert not storage.create_if_absent("gs://bucket/1.json", b"record")


@pytest.mark.parametrize(
    ("code", "kind", "remedy"),
    [
        (401, PermissionError, "gcloud auth application-default login"),
        (403, PermissionError, "roles/storage.objectAdmin"),
        (429, OSError, "try again"),
        (503, OSError, "try again"),
    ],
)
@pytest.mark.parametrize(
    ("method", "act"),
    [
        ("upload", lambda uri: storage.create_if_absent(uri, b"")),
        ("upload", lambda uri: storage.write_bytes(uri, b"")),
        ("download", storage.read_bytes),
        ("get", storage.is_file),
        ("list", storage.children),
        ("delete", storage.remove),
    ],
)
def test_refusals_are_os_errors_with_a_remedy(bucket, method, act, code, kind, remedy):
    bucket.put("file", b"x")
    bucket.fail(method, code)
    if method == "get":  # Refused an object's details, gcsfs looks for them in a listing.
        bucket.fail("list", code)
    with pytest.raises(kind, match=f"{remedy}.*gs://bucket/file"):
        act("gs://bucket/file")


def test_absent_things_are_named():
    with pytest.raises(FileNotFoundError, match=r"No such object.*gs://bucket/absent"):
        storage.open_read("gs://bucket/absent")
    with pytest.raises(FileNotFoundError, match=r"No such bucket.*gs://misspelt/work"):
        storage.children("gs://misspelt/work")
    with pytest.raises(OSError, match="Expected gs://BUCKET/NAME"):
        storage.children("gs:///work")


def test_missing_credentials_say_how_to_log_in(monkeypatch):
    def no_credentials(*_, **__):
        raise google.auth.exceptions.DefaultCredentialsError

    monkeypatch.setattr(google.auth, "default", no_credentials)
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    with pytest.raises(PermissionError, match="gcloud auth application-default login"):
        storage.read_bytes("gs://bucket/file")
