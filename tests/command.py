"""Runs the `clickrank` command as a user would."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "clickrank_app"]


def clickrank(*arguments, expect=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


def clickrank_json(*arguments, **options):
    return json.loads(clickrank(*arguments, "--json", **options).stdout)


@dataclass
class FinishedRun:
    workdir: Path
    data: Path
    result: dict


def finished_run(data, workdir, *arguments):
    return FinishedRun(workdir, data, clickrank_json("run", "--data", data, "--workdir", workdir, *arguments))
