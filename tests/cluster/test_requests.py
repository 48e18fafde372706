"""How many requests the store's common operations cost."""

import time

import pytest

from clickrank import storage
from clickrank.storage import store

FOLDER = "s3://clickrank/entry"


@pytest.fixture
def requests_of(minio):
    def count(action):
        time.sleep(0.2)  # MinIO counts a request after it has answered.
        before = minio.requests()
        action()
        time.sleep(0.2)
        return minio.requests() - before

    return count


def test_a_seal_reads_each_file_in_one_request_and_only_once(requests_of):
    for number in range(20):
        storage.write_bytes(f"{FOLDER}/{number}", b"%d" % number)
    sealing = requests_of(lambda: store.seal(FOLDER, travels=True))
    assert sealing["GetObject"] == 20 and sealing.total() <= 23
    assert requests_of(lambda: store.is_whole(FOLDER)).total() <= 3 and store.is_whole(FOLDER)
    storage.write_bytes(f"{FOLDER}/3", b"4")
    assert store.changed_files(FOLDER) == ["3"] and not store.is_whole(FOLDER)


def test_a_stream_asks_for_the_size_once_and_keeps_to_its_version(requests_of):
    storage.write_bytes(uri := "s3://clickrank/large", bytes(9 << 20))
    assert requests_of(lambda: storage.open_read(uri).read(1)) == {"HeadObject": 1, "GetObject": 1}
    with storage.open_read(uri) as stream, pytest.raises(OSError, match="replaced"):
        storage.write_bytes(uri, b"x" * (9 << 20))
        stream.read(1)


def test_a_small_file_is_copied_or_downloaded_in_one_request(requests_of):
    files = {"a b+c%20.txt": b"1", "sub/é[0]*": b"", "large": bytes(storage.BLOCK_BYTES + 1)}
    for name, content in files.items():
        storage.write_bytes(f"s3://clickrank/tree/{name}", content)
    found = requests_of(lambda: storage.copy_tree("s3://clickrank/tree", "s3://clickrank/copy"))
    assert (found["CopyObject"], found["HeadObject"]) == (3, 1)
    with storage.downloaded("s3://clickrank/copy") as local:
        assert {name: storage.read_bytes(f"{local}/{name}") for name in storage.walk(local)} == files
    with pytest.raises(FileNotFoundError):
        storage.copy("s3://clickrank/tree/absent", "s3://clickrank/copy/absent", is_small=True)
