import subprocess
import sys
from pathlib import Path

import pytest

from clickrank_app.installation import installer
from clickrank_app.installation.pins import System

DEBIAN_12 = System((3, 11), "Linux", "x86_64", (2, 36))
DEBIAN_13 = System((3, 11), "Linux", "x86_64", (2, 41))


def test_each_glibc_gets_the_ml_metadata_that_runs_on_it():
    assert "ml-metadata==1.17.1" in installer.requirements(DEBIAN_12, dev=False, compiler=True)
    assert "ml-metadata==1.21.0" in installer.requirements(DEBIAN_13, dev=False, compiler=True)


def test_with_no_compiler_only_pyfarmhash_changes():
    built, prebuilt = (
        set(installer.requirements(DEBIAN_13, dev=False, compiler=has)) for has in (True, False)
    )
    assert built ^ prebuilt == {"pyfarmhash==0.3.2", "pyfarmhash==0.5.1"}


def test_tools_come_only_when_asked_for():
    plain, dev = (installer.requirements(DEBIAN_12, dev=wanted, compiler=True) for wanted in (False, True))
    assert "pytest" in {pin.split("==")[0] for pin in set(dev) - set(plain)}


def test_it_starts_with_no_dependency_installed():
    code = "from clickrank_app.installation.installer import main; main()"
    done = subprocess.run(
        [sys.executable, "-S", "-c", code, "--help"], cwd=Path(__file__).parents[3], capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_an_arm_machine_is_refused_before_anything_is_installed(monkeypatch):
    monkeypatch.setattr(System, "current", lambda: System((3, 11), "Linux", "aarch64", (2, 41)))
    monkeypatch.setattr(sys, "argv", ["clickrank-setup"])
    monkeypatch.setattr(installer, "install", lambda wanted: pytest.fail("installed"))
    with pytest.raises(SystemExit, match="tfx-bsl has no wheels"):
        installer.main()


def test_an_index_that_pip_is_set_to_use_is_not_bypassed(monkeypatch):
    commands = []
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple")
    monkeypatch.setattr(installer, "_run", lambda *command: commands.append(command))
    installer.install(["six==1.17.0"])
    assert commands == [("pip", "install", "--no-deps", "six==1.17.0")]
