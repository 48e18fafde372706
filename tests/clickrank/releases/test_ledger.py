import errno
import os
import shutil
from pathlib import Path

import pytest

from clickrank.config import Config
from clickrank.errors import ClickrankError, InputError
from clickrank.releases.ledger import Ledger, LiveChangedError
from clickrank.storage.documents import DamagedError, NewerFormatError
from tests.clickrank.releases.fake_releases import candidate, history, ledger_in, with_releases


def test_push_is_idempotent(tmp_path):
    ledger = with_releases(tmp_path, "a")
    release = candidate(ledger, "b")
    assert ledger.push(release) == ledger.push(release) == ledger.get(2)
    assert history(ledger) == "ab"


@pytest.mark.parametrize("meanwhile", ["c", "a"])
def test_push_refuses_when_the_live_release_has_changed(tmp_path, meanwhile):
    ledger = with_releases(tmp_path, "ab")
    late = candidate(ledger, "x")
    ledger.rollback() if meanwhile == "a" else ledger.push(candidate(ledger, meanwhile))
    with pytest.raises(LiveChangedError, match="it was 2"):
        ledger.push(late)
    assert history(ledger) == "ab" + meanwhile


def test_rollbacks_walk_back_through_the_models(tmp_path):
    ledger = with_releases(tmp_path, "abc")
    assert [ledger.rollback().restores for _ in range(2)] == [2, 1]
    with pytest.raises(InputError, match="no release before version 1"):
        ledger.rollback()
    assert ledger.rollback(3, "it was fine").reason == "it was fine"
    assert ledger.rollback(4).restores == 2
    ledger.push(candidate(ledger, "d"))
    assert ledger.rollback().restores == 2
    assert history(ledger) == "abcbacbdb"


def test_rollback_to_the_live_model_adds_nothing(tmp_path):
    ledger = with_releases(tmp_path, "ab")
    assert [ledger.rollback(1).version for _ in range(2)] == [3, 3]


def test_rollback_refuses_what_is_not_there(tmp_path):
    with pytest.raises(InputError, match="has no release"):
        ledger_in(tmp_path).rollback()
    ledger = with_releases(tmp_path, "ab")
    with pytest.raises(InputError, match=r"no version 7 .* Versions: 1, 2"):
        ledger.rollback(7)
    shutil.rmtree(tmp_path / "releases" / "a")
    shutil.rmtree(ledger.serving.path(1))
    with pytest.raises(InputError, match="pruned or is damaged"):
        ledger.rollback()
    assert history(ledger) == "ab"


def test_rollback_mends_an_archive_from_the_serving_folder(tmp_path):
    ledger = with_releases(tmp_path, "ab")
    os.truncate(tmp_path / "releases" / "a" / "model" / "saved_model.pb", 1)
    ledger.rollback()
    assert history(ledger) == "aba"


def test_rollback_leaves_the_model_that_the_user_saw_live(tmp_path):
    """Not the one that an interrupted push was about to release."""
    ledger = with_releases(tmp_path, "ab")
    candidate(ledger, "c").model_copy(update={"version": 3}).save(f"{tmp_path}/ledger/000003.json")
    ledger.rollback()
    assert history(ledger) == "abca"


def test_failed_deploy_moves_nothing_and_blocks_nothing(tmp_path):
    def refuse(release, model_dir):
        raise ClickrankError("no quota")

    release = candidate(with_releases(tmp_path, "a"), "b")
    with pytest.raises(ClickrankError, match="no quota"):
        ledger_in(tmp_path, refuse).push(release)
    deployed = []
    ledger = ledger_in(tmp_path, lambda release, model_dir: deployed.append((release.version, model_dir)))
    ledger.settle()
    assert (history(ledger), deployed) == ("a", [])
    ledger.push(release)
    assert (history(ledger), deployed) == ("ab", [(3, f"{tmp_path}/releases/b/model")])


def test_claim_that_one_peer_abandoned_and_another_served_is_live(tmp_path):
    ledger = with_releases(tmp_path, "ab")
    (tmp_path / "ledger" / "000002.outcome.json").rename(tmp_path / "ledger" / "000002.abandoned.json")
    assert history(ledger) == "ab"


def test_damaged_archive_is_never_served(tmp_path):
    ledger = with_releases(tmp_path, "a")
    release = candidate(ledger, "b")
    os.truncate(tmp_path / "releases" / "b" / "model" / "saved_model.pb", 1)
    with pytest.raises(ClickrankError, match="is damaged"):
        ledger.push(release)
    assert history(ledger) == "a"


@pytest.mark.parametrize("lost", ["", "clickrank/2", "clickrank/2/variables", "clickrank/2/saved_model.pb"])
def test_settle_restores_the_live_model(tmp_path, lost):
    ledger, path = with_releases(tmp_path, "ab"), tmp_path / "serving" / lost
    shutil.rmtree(path) if path.is_dir() else os.truncate(path, 1)
    assert ledger.model_dir(ledger.live()) == f"{tmp_path}/releases/b/model"
    ledger.settle()
    assert history(ledger) == "ab"
    assert ledger.model_dir(ledger.live()) == ledger.serving.path(2)


def test_serving_folder_that_is_a_file_releases_nothing(tmp_path):
    ledger = ledger_in(tmp_path)
    (tmp_path / "serving").mkdir()
    Path(ledger.serving.root).touch()
    with pytest.raises(InputError, match="is a file"):
        ledger.push(candidate(ledger, "a"))
    assert ledger.live() is None


def test_another_work_folder_s_serving_folder_is_refused(tmp_path):
    theirs = with_releases(tmp_path / "theirs", "a")
    ours = Ledger(Config(workdir=f"{tmp_path}/ours", release={"serving_dir": theirs.serving.root}))
    with pytest.raises(InputError, match="not in this work folder's ledger"):
        ours.push(candidate(ours, "b"))
    assert history(theirs) == "a"


@pytest.mark.parametrize("name", ["000002.json", "000002.outcome.json"])
@pytest.mark.parametrize("size", [0, 40])
def test_truncated_record_is_read_from_its_twin(tmp_path, name, size):
    ledger = with_releases(tmp_path, "ab")
    os.truncate(tmp_path / "ledger" / name, size)
    ledger.push(candidate(ledger, "c"))
    ledger.rollback()
    assert history(ledger) == "abcb"


def test_live_record_lost_twice_over_stops_everything(tmp_path):
    ledger = with_releases(tmp_path, "ab")
    for path in tmp_path.glob("ledger/000002*"):
        os.truncate(path, 40)
    with pytest.raises(DamagedError, match=r"000002\.json is damaged.*backup"):
        ledger.rollback()


def test_truncated_claim_is_abandoned(tmp_path):
    ledger = with_releases(tmp_path, "a")
    (tmp_path / "ledger" / "000002.json").write_text('{"vers')
    assert ledger.push(candidate(ledger, "b")).version == 3
    assert history(ledger) == "ab"


def test_claim_of_a_newer_clickrank_is_not_taken_for_damage(tmp_path):
    ledger = with_releases(tmp_path, "a")
    (tmp_path / "ledger" / "000002.json").write_text('{"format_version": 99}')
    with pytest.raises(NewerFormatError):
        ledger.settle()


def test_file_system_without_links(tmp_path, monkeypatch):
    def refuse(source, target):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    assert history(with_releases(tmp_path, "ab")) == "ab"
