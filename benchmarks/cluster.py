"""A run on MinIO: with the local runner, and with one and two Dask workers. It needs `minio` on PATH."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from benchmarks.measure import keep, measure
from benchmarks.quality import COMMAND
from clickrank_app.synth import write_logs
from tests.cloud.services import BUCKET, Dask, Minio


def cpu_seconds(processes: Sequence[subprocess.Popen[bytes]]) -> float:
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def run(log: Path, minio: Minio, dask: Dask | None) -> dict[str, Any]:
    """The sum of `cpu_seconds`, over the cores, is the least time that this machine could take."""
    others = {"store": [minio.process]}
    command = [*COMMAND, "run", f"--data={log}", f"--workdir=s3://{BUCKET}/work", "--json"]
    if dask:
        others |= {"scheduler": [dask.scheduler], "workers": dask.workers}
        command.append(f"--set=beam.dask={dask.address}")
    before = {name: cpu_seconds(own) for name, own in others.items()} | {"run": sum(os.times()[2:4])}
    measured = measure(command, environment=minio.environment)
    after = {name: cpu_seconds(own) for name, own in others.items()} | {"run": sum(os.times()[2:4])}
    result, requests = json.loads(measured.stdout), minio.requests()
    return {
        "seconds": measured.seconds,
        "cpu_seconds": {name: round(after[name] - before[name], 1) for name in after},
        "steps": result["steps"],
        "auc": result["metrics"]["auc"],
        "peak_gb": measured.peak_gb,
        "requests": {"all": requests.total(), **requests},
    }


def peak_gb(pid: int) -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) * 1024 / 1e9


def on_workers(log: Path, workers: int) -> dict[str, Any]:
    """With no workers, the local runner."""
    with tempfile.TemporaryDirectory() as folder, Minio(folder) as minio:
        if not workers:
            return run(log, minio, None)
        with Dask(folder, minio.environment, workers) as dask:
            found = run(log, minio, dask)
            return found | {"worker_peak_gb": [peak_gb(worker.pid) for worker in dask.workers]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="50,000 rows")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument(
        "--workers", type=int, action="append", help="0 is the local runner; by default 0, 1, 2"
    )
    given = parser.parse_args()
    if not shutil.which("minio"):
        sys.exit("error: minio is not on PATH. `make bench` installs it.")
    with tempfile.TemporaryDirectory() as folder:
        write_logs(str(log := Path(folder, "generated.tsv")), 50_000 if given.quick else given.rows)
        found = {
            count: keep(f"cluster/{count}", on_workers(log, count)) for count in given.workers or range(3)
        }
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main()
