import os
import subprocess
import sys

from clickrank.config import load_config
from components.beam_options import run_beam
from components.platform import Platform


def test_only_the_workers_of_a_pipeline_ignore_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)
    (tmp_path / "own_module.py").touch()

    def imports_from_the_folder():
        command = [sys.executable, "-c", "import own_module"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    with run_beam(Platform(load_config()).beam_args()):
        assert not imports_from_the_folder()
    assert imports_from_the_folder()
    assert "PYTHONSAFEPATH" not in os.environ
