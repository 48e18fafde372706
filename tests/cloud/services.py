"""A real MinIO and a real Dask cluster, on loopback.

`python -m tests.cloud.services [COMMAND...]` starts both, and stops them after the command, or at Ctrl-C.
"""

import contextlib
import os
import re
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import requests

HOST = "127.0.0.1"
BUCKET = "clickrank"
ROOT = Path(__file__).parents[2]


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def wait_for(is_ready, processes, log):
    deadline = time.monotonic() + 300
    while not is_ready():
        assert all(process.poll() is None for process in processes), log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)


def _start(command, environment, log):
    with log.open("a") as stream:
        return subprocess.Popen(command, env=environment, stdout=stream, stderr=stream, cwd=log.parent)


def _end(process):
    process.kill()
    process.wait()


class Minio(contextlib.AbstractContextManager):
    """One server with one bucket, and keys of its own. Its objects outlive `stop`."""

    def __init__(self, folder):
        self._data, self._log = Path(folder, "minio"), Path(folder, "minio.log")
        self.url = f"http://{HOST}:{free_port()}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "clickrank",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        (self._data / BUCKET).mkdir(parents=True)
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        program = shutil.which("minio")
        assert program, "minio is not on PATH. `make check-cluster` installs it."
        settings = {
            "MINIO_ROOT_USER": self.environment["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": self.environment["AWS_SECRET_ACCESS_KEY"],
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",  # It would ask its makers for a newer release.
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
            "HOME": str(self._log.parent),
        }
        address = self.url.removeprefix("http://")
        self._process = _start([program, "server", "--address", address, self._data], settings, self._log)
        try:
            wait_for(self._is_ready, [self._process], self._log)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        _end(self._process)

    def requests(self):
        """How many of each kind it has answered."""
        text = requests.get(f"{self.url}/minio/metrics/v3/api/requests", timeout=30).text
        found = re.findall(r'^minio_api_requests_total\{name="(\w+)".*\} (\S+)$', text, re.M)
        return Counter({name: int(float(count)) for name, count in found})

    def _is_ready(self):
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"{self.url}/minio/health/cluster", timeout=5).ok


class Dask(contextlib.AbstractContextManager):
    """A scheduler and workers of one thread each. Nothing restarts a worker that is killed."""

    def __init__(self, folder, environment, workers=2):
        self._log, self._count, self._port = Path(folder, "dask.log"), workers, free_port()
        self._environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
        self.address = f"tcp://{HOST}:{self._port}"
        self.processes = []

    def __enter__(self):
        try:
            self.scheduler = self._dask("scheduler", "--port", str(self._port))
            wait_for(lambda: "Scheduler at" in self._log.read_text(), self.processes, self._log)
            self.workers = [self.add_worker() for _ in range(self._count)]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes:
            _end(process)

    def add_worker(self, **environment):
        before = self._registered()
        worker = self._dask("worker", self.address, "--nthreads", "1", "--no-nanny", **environment)
        wait_for(lambda: self._registered() > before, [worker], self._log)
        return worker

    def _registered(self):
        return self._log.read_text().count("Registered to:")

    def _dask(self, *arguments, **environment):
        listening = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
        command = [sys.executable, "-m", "dask", *arguments, *listening]
        self.processes.append(_start(command, self._environment | environment, self._log))
        return self.processes[-1]


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="clickrank-") as folder,
        Minio(folder) as minio,
        Dask(folder, minio.environment) as dask,
    ):
        environment = minio.environment | {"DASK": dask.address}
        if sys.argv[1:]:
            sys.exit(subprocess.run(sys.argv[1:], env=os.environ | environment).returncode)
        print("export", *(shlex.quote(f"{name}={value}") for name, value in environment.items()))
        print(f"clickrank run --data LOGS --workdir s3://{BUCKET}/work --set beam.dask=$DASK")
        print("# Ctrl-C stops MinIO and Dask, and removes the bucket.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
