"""A full disk and read-only folders: real ones where this user may mount, injected errors elsewhere."""

import contextlib
import errno
import os
import shutil
import subprocess

import pytest

from tests.faults.launcher import Moment, Refusal


@contextlib.contextmanager
def mounted(folder, *arguments):
    """Yields whether it could be."""
    done = shutil.which("mount") and subprocess.run(["mount", *arguments, folder], capture_output=True)
    works = bool(done) and done.returncode == 0
    try:
        yield works
    finally:
        if works:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Disk:
    """Under the work folder."""

    def __init__(self, site, real):
        self._real = real
        self._filler = (site.work if real else site.folder) / "filler"
        self.refusal = None if real else Refusal(str(site.work), errno.ENOSPC, str(self._filler))

    def fill(self):
        with open(self._filler, "wb", buffering=0) as filler, contextlib.suppress(OSError):
            while self._real:
                filler.write(bytes(1 << 16))

    def free(self):
        self._filler.unlink()


@pytest.fixture
def disk(site):
    site.work.mkdir()
    with mounted(site.work, "-t", "tmpfs", "-o", "size=32m", "tmpfs") as real:
        yield Disk(site, real)


@contextlib.contextmanager
def read_only(folder):
    with mounted(folder, "--bind", "-o", "ro", folder) as real:
        assert not (real and os.access(folder, os.W_OK))
        yield None if real else Refusal(str(folder), errno.EROFS, str(folder))


@pytest.mark.parametrize(
    "moment",
    [
        Moment("start", path="run.lock"),
        Moment("ExampleGen", 2, "/store/days/"),
        Moment("Transform", 4, "/store/transforms/"),
        Moment("Trainer", 2, "/checkpoints/"),
        Moment("blessed", 4, "/releases/"),
        Moment("push", 4, ".draft-"),
    ],
    ids=lambda moment: moment.phase,
)
def test_full_disk(disk, due, moment):
    site = due(moment.phase)
    run = site.freeze(moment, refusal=disk.refusal)
    disk.fill()
    ended = run.resume().wait()
    assert (ended.code, ended.result["status"], site.check()) == (1, "failed", 1), ended.stderr
    assert "The disk is full" in ended.stderr or "No space left" in ended.stderr
    disk.free()
    site.finish(2)


def test_disk_fills_after_the_push(disk, due):
    site = due()
    run = site.freeze(Moment("verdict"), refusal=disk.refusal)
    disk.fill()
    ended = run.resume().wait()
    assert (ended.code, ended.result["status"], site.check()) == (1, "released", 2), ended.stderr
    disk.free()
    site.finish(2)


def test_held_run_goes_no_further_when_its_verdict_cannot_be_stored(disk, due):
    site, strict = due(), ("--set", "checks.max_drift=1e-9")
    run = site.freeze(Moment("DataChecks", 0, "report.html"), *strict, refusal=disk.refusal)
    disk.fill()
    ended = run.resume().wait()
    assert (ended.code, ended.result["status"], site.check()) == (3, "held", 1), ended.stderr
    assert "Transform" not in ended.result["steps"]


def test_prune_frees_a_full_disk_with_a_push_unfinished(disk, due):
    site = due()
    run = site.freeze(Moment("push", 4, ".draft-"), refusal=disk.refusal)
    disk.fill()
    assert run.resume().wait().code == 1
    pruned = site.command("prune", "--workdir", site.work, "--json").wait()
    assert (pruned.code, site.check()) == (0, 1)
    assert pruned.result["removed"]
    disk.free()
    site.finish(2)


@pytest.mark.parametrize("folder", ["", "ledger", "serving/clickrank"], ids=["work", "ledger", "serving"])
def test_read_only_folder(due, folder):
    site = due()
    with read_only(site.work / folder) as refusal:
        ended = site.start(refusal=refusal).wait()
    assert (ended.code, ended.result["status"], site.check()) == (1, "failed", 1)
    assert "Read-only file system" in ended.stderr
    with read_only(site.logs) as refusal:
        assert site.start(refusal=refusal).wait().result["version"] == site.check() == 2


@pytest.mark.quick
def test_serving_folder_that_is_a_bind_mount(done):
    with mounted(done.serving, "--bind", done.serving) as real:
        if not real:
            pytest.skip("this user may not mount")
        for version in "121":
            assert done.command("rollback", version, "--workdir", done.work).wait().code == 0
        assert done.command("prune", "--keep", "1", "--workdir", done.work).wait().code == 0
        # Versions 1 and 2 stay as the first of their days.
        assert (done.check(), sorted(os.listdir(done.serving))) == (5, ["1", "2", "4", "5"])
