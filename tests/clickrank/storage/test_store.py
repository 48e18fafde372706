import os
import shutil

import pytest

from clickrank.config.beam import BeamConfig
from clickrank.storage import store
from tests.clickrank.releases.file_operations import left_by_kills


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
    assert store.reuse_or_clear(str(moved))
    assert (moved / "rows" / "part").read_text() == "some rows"


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: os.truncate(entry / "rows" / "part", 4),
        lambda entry: shutil.rmtree(entry / "rows"),
        lambda entry: os.truncate(entry / store.SEAL, 4),
        lambda entry: (entry / store.SEAL).unlink(),
        lambda entry: (entry / store.SEAL).write_bytes(bytes([255]) * 20),
        shutil.rmtree,
        lambda entry: (shutil.rmtree(entry), entry.touch()),
    ],
)
def test_damaged_entry_is_cleared(entry, damage):
    damage(entry)
    assert not store.reuse_or_clear(str(entry))
    assert not entry.exists()


def test_kill_while_clearing_leaves_nothing_that_passes_for_whole(entry):
    os.truncate(entry / "rows" / "part", 4)
    left = left_by_kills(entry, lambda: store.reuse_or_clear(str(entry)))
    assert len(left) > 4
    assert not any(map(store.is_whole, left))
