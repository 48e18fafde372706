import json
import os
import subprocess
import sys

import pytest

from clickrank_app.installation import diagnosis
from clickrank_app.installation.pins import System, read_pins
from clickrank_app.installation.probe import probe

DEBIAN_12 = System((3, 11), "Linux", "x86_64", (2, 36))
PINNED = read_pins("old-glibc")


def faults(system, installed):
    return {
        found.name: found for found in diagnosis.check_system(system, installed) if found.status == "fault"
    }


@pytest.mark.parametrize(
    ("system", "name", "remedy"),
    [
        (System((3, 13), "Linux", "x86_64", (2, 41)), "python", "Python 3.11"),
        (System((3, 11), "Linux", "aarch64", (2, 41)), "platform", "tfx-bsl"),
        (System((3, 11), "Linux", "x86_64", ()), "glibc", "glibc 2.31"),
    ],
)
def test_a_system_that_cannot_work_is_told_why(system, name, remedy):
    found = faults(system, PINNED)
    assert list(found) == [name]
    assert remedy in found[name].remedy


def test_the_new_set_on_an_old_glibc_is_a_fault():
    assert faults(DEBIAN_12, PINNED) == {}
    found = faults(DEBIAN_12, read_pins("new-glibc"))["glibc"]
    assert "2.39 is needed by ml-metadata 1.21.0" in found.detail
    assert found.remedy.endswith("clickrank-setup")


@pytest.mark.parametrize(
    ("installed", "status", "detail"),
    [
        (PINNED, "ok", "as pinned"),
        (PINNED | {"pyfarmhash": "0.5.1"}, "ok", "as pinned"),
        (PINNED | {"six": "1.0"}, "warning", "six is 1.0"),
        (PINNED | {"tensorflow": "2.16.2"}, "fault", "tensorflow is 2.16.2"),
        ({}, "fault", "tensorflow is missing"),
    ],
)
def test_versions(installed, status, detail):
    found = diagnosis.check_versions(DEBIAN_12, installed, ["tensorflow~=2.21.0", 'absent; extra == "dev"'])
    assert found.status == status
    assert detail in found.detail


def test_missing_bytecode_is_a_warning(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "pycache_prefix", str(tmp_path))
    found = diagnosis.check_bytecode()
    assert found.status == "warning"
    assert "compileall" in found.remedy


def test_a_package_of_the_same_name_in_this_folder_is_a_warning(monkeypatch, tmp_path):
    monkeypatch.setattr(diagnosis.metadata, "packages_distributions", dict)
    monkeypatch.chdir(tmp_path)
    assert diagnosis.check_shadowing().status == "ok"
    (tmp_path / "pipeline.py").touch()
    found = diagnosis.check_shadowing()
    assert found.status == "warning"
    assert "`pipeline`" in found.detail


def test_another_distribution_with_one_of_our_names_is_a_fault(monkeypatch):
    monkeypatch.setattr(
        diagnosis.metadata, "packages_distributions", lambda: {"trainer": ["clickrank", "other"]}
    )
    found = diagnosis.check_shadowing()
    assert (found.status, found.detail) == ("fault", "`trainer` is also installed by other")


def test_the_frameworks_load_here():
    assert probe() == {"keras": "tf_keras", "stored": "Probe"}


def test_the_command_reports_each_fault_with_a_remedy(tmp_path):
    (tmp_path / "trainer.py").touch()
    (tmp_path / "tensorflow").mkdir()
    (tmp_path / "tensorflow/__init__.py").write_text("raise ImportError('GLIBC_2.39 not found')")
    done = subprocess.run(
        [sys.executable, "-P", "-m", "clickrank_app", "doctor", "--json"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
    )
    result = json.loads(done.stdout)
    found = {check["name"]: check for check in result["checks"] if check["status"] == "fault"}
    assert (done.returncode, result["ok"], set(found)) == (1, False, {"shadowing", "frameworks"})
    assert found["frameworks"]["detail"] == "ImportError: GLIBC_2.39 not found"
    assert "PYTHONPATH" in found["shadowing"]["remedy"]
