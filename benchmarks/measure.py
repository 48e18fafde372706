"""Runs a command with its wall time and the peak memory of its process tree, and keeps results."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"
SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_gb: float
    """The largest sum of resident memory over the tree. Pages that processes share count for each."""
    stdout: str


def measure(
    command: list[str], *, exit_codes: tuple[int, ...] = (0,), environment: dict[str, str] | None = None
) -> Measurement:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+", errors="replace") as stderr:
        started = time.perf_counter()
        peak = 0
        with psutil.Popen(
            command, stdout=stdout, stderr=stderr, cwd=ROOT, env=os.environ | (environment or {})
        ) as process:
            while process.poll() is None:
                peak = max(peak, _resident_bytes(process))
                time.sleep(SAMPLE_SECONDS)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode not in exit_codes:
            raise subprocess.SubprocessError(
                f"{shlex.join(command)} ended with {process.returncode}:\n{stderr.read()[-4000:]}"
            )
        return Measurement(seconds, peak / 1e9, stdout.read())


def _resident_bytes(root: psutil.Process) -> int:
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


def result_file(name: str) -> Path:
    return RESULTS / f"{name}.json"


def keep(name: str, result: Any) -> Any:
    """Saves a finished measurement at once, so that a stopped benchmark loses only the current one."""
    path = result_file(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(result, indent=2) + "\n")
    draft.replace(path)
    print(f"saved {path}", file=sys.stderr)
    return result
