import os
import shutil

import pytest

from clickrank import storage
from clickrank.config.beam import BeamConfig
from clickrank.storage import store


@pytest.fixture
def entry(tmp_path):
    folder = tmp_path / "entry"
    (folder / "rows").mkdir(parents=True)
    (folder / "rows" / "part").write_text("some rows")
    (folder / ".draft.partial").write_text("left by a kill")
    store.seal(str(folder))
    return folder


def test_digest_follows_content_and_not_key_order():
    assert store.digest({"a": 1, "b": 2}, BeamConfig()) == store.digest({"b": 2, "a": 1}, BeamConfig())
    assert store.digest(BeamConfig()) != store.digest(BeamConfig(workers=3))
    assert store.digest("ab", "c") != store.digest("a", "bc")


def test_sealed_entry_is_reused_wherever_it_is_moved(entry, tmp_path):
    (entry / ".draft.partial").unlink()
    moved = entry.rename(tmp_path / "déjà [1]")
    assert store.can_reuse(str(moved))
    assert (moved / "rows" / "part").read_text() == "some rows"


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: os.truncate(entry / "rows" / "part", 4),
        lambda entry: shutil.rmtree(entry / "rows"),
        lambda entry: os.truncate(entry / store.SEAL, 4),
        lambda entry: (entry / store.SEAL).unlink(),
        lambda entry: (entry / store.SEAL).write_bytes(bytes([255]) * 20),
        lambda entry: (entry / "rows" / "part").write_text("some ROWS"),
        shutil.rmtree,
        lambda entry: (shutil.rmtree(entry), entry.touch()),
    ],
)
def test_a_damaged_entry_is_not_reused_and_can_be_written_again(entry, damage):
    assert store.can_reuse(str(entry))
    damage(entry)
    assert not store.can_reuse(str(entry))
    storage.write_bytes(f"{entry}/rows/part", b"some rows")
    store.seal(str(entry))
    assert store.can_reuse(str(entry))


def test_a_second_writer_takes_no_file_from_the_first(tmp_path):
    storage.write_bytes(f"{tmp_path}/entry/first", b"rows")
    assert not store.can_reuse(f"{tmp_path}/entry")  # The second writer begins, and is then killed.
    storage.write_bytes(f"{tmp_path}/entry/second", b"rows")
    store.seal(f"{tmp_path}/entry")
    assert sorted(storage.walk(f"{tmp_path}/entry")) == ["first", store.SEAL, "second"]
