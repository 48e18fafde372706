"""Runs the tutorial's commands in one shell, as a reader would. The README's are among them."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

from clickrank.config import load_config

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
GENERATED = re.sub(r"<details>.*?</details>", "", TUTORIAL, flags=re.S)
# The shell stops at the first command that fails, and an HTTP error is a failure.
PROLOGUE = """set -e
curl() { command curl --silent --show-error --fail --noproxy '*' --write-out '\\n' "$@" >> answers.txt; }
exits() { expected=$1; shift; code=0; "$@" || code=$?; test $code = $expected; }
"""


def commands(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page, re.S | re.M))


def follow(page, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        script = commands(page).replace("8501", str(free.getsockname()[1]))
    script = re.sub(r"^(.*?) +# exits with (\d)$", r"exits \2 \1", script, flags=re.M)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with open(folder / "output.txt", "w") as output:
        shell = subprocess.Popen(
            ["bash", "-xc", f"{PROLOGUE}{script}wait $!"],
            cwd=folder,
            env=os.environ | {"PATH": path},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait(timeout=900) == 0, (folder / "output.txt").read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


def test_the_tutorial_works_as_written(tmp_path):
    follow(GENERATED, tmp_path)

    assert load_config(str(tmp_path / "config.yaml")).counters.live
    lines = (tmp_path / "answers.txt").read_text().splitlines()
    *_, ranked, single, feedback, _ = (json.loads(line) for line in lines if line.startswith("{"))
    assert (len(ranked["predictions"]), len(ranked["indices"]), ranked["model_version"]) == (2, 2, 1)
    assert (single["request_id"], feedback) == ("r2", {"accepted": 1})
    work = tmp_path / "clickrank-work"
    runs = [json.loads(path.read_text()) for path in sorted(work.glob("runs/*/summary.json"))]
    assert [run["status"] for run in runs] == ["released", "released", "held"]
    assert max(path.name for path in work.glob("serving/clickrank/[0-9]")) == "3"


def test_the_tutorial_runs_the_commands_of_the_readme():
    lines = [
        line.partition("  #")[0].strip() for line in commands((ROOT / "README.md").read_text()).splitlines()
    ]
    ours = [line for line in lines if line.startswith(("clickrank ", "curl "))]
    assert ours and set(ours) <= set(commands(GENERATED).splitlines())
