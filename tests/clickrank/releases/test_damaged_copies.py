"""Bytes that change on disk, in either copy of a released model."""

from pathlib import Path

import pytest

from clickrank.runs import health
from clickrank.storage import store
from tests.clickrank.releases.fake_releases import history, with_releases

FILES = ["saved_model.pb", "variables/variables.index", store.SEAL]


def flip(folder, name):
    content = bytearray((path := Path(folder, name)).read_bytes())
    content[0] ^= 1
    path.write_bytes(content)


def copies(ledger, version):
    return [ledger.serving.path(version), ledger.archive(ledger.get(version)).model]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("at", [0, 1])
def test_a_damaged_copy_is_noticed_avoided_and_repaired_from_the_other(tmp_path, at, name):
    ledger = with_releases(tmp_path, "ab")
    flip(damaged := copies(ledger, 2)[at], name)
    assert ledger.model_dir(ledger.live()) == copies(ledger, 2)[1 - at]
    [alert] = health.alerts(ledger.config, ledger, [])
    [note] = ledger.settle()
    assert alert.startswith(damaged) and note.startswith(damaged)
    assert all(map(store.is_whole, copies(ledger, 2))) and history(ledger) == "ab"
    assert ledger.settle() == health.alerts(ledger.config, ledger, []) == []


@pytest.mark.parametrize("name", FILES[:2])
def test_with_both_copies_damaged_the_alert_names_a_rollback_that_works(tmp_path, name):
    ledger = with_releases(tmp_path, "ab")
    for folder in [*copies(ledger, 2), copies(ledger, 1)[1]]:
        flip(folder, name)
    assert ledger.settle() == [] and store.changed_files(ledger.model_dir(ledger.live())) == [name]
    assert "clickrank rollback" in health.alerts(ledger.config, ledger, [])[0]
    assert store.is_whole(ledger.model_dir(ledger.rollback()))
