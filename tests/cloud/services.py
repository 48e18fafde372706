"""A real MinIO, SeaweedFS, Valkey and Dask cluster, on loopback.

`python -m tests.cloud.services [COMMAND...]` starts MinIO, Valkey and Dask, for the command or until Ctrl-C.
"""

import contextlib
import json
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


class ObjectStore(contextlib.AbstractContextManager):
    """One S3 server with one bucket, and keys of its own."""

    def __init__(self, folder):
        self._data, self._log = Path(folder, "objects"), Path(folder, "store.log")
        self.url = f"http://{HOST}:{free_port()}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "clickrank",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        _end(self.process)

    def _run(self, command, settings):
        self.process = _start(command, settings | {"HOME": str(self._log.parent)}, self._log)
        try:
            wait_for(self._is_ready, [self.process], self._log)
        except BaseException:
            self.stop()
            raise
        return self


class Minio(ObjectStore):
    """Its objects outlive `stop`."""

    def __enter__(self):
        (self._data / BUCKET).mkdir(parents=True)
        return self.start()

    def start(self):
        program = shutil.which("minio")
        assert program, "minio is not on PATH. `make check-cluster` installs it."
        settings = {
            "MINIO_ROOT_USER": self.environment["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": self.environment["AWS_SECRET_ACCESS_KEY"],
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",  # It would ask its makers for a newer release.
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
        }
        address = self.url.removeprefix("http://")
        return self._run([program, "server", "--address", address, self._data], settings)

    def requests(self):
        """How many of each kind it has answered."""
        text = requests.get(f"{self.url}/minio/metrics/v3/api/requests", timeout=30).text
        found = re.findall(r'^minio_api_requests_total\{name="(\w+)".*\} (\S+)$', text, re.M)
        return Counter({name: int(float(count)) for name, count in found})

    def _is_ready(self):
        with contextlib.suppress(requests.RequestException):
            return requests.get(f"{self.url}/minio/health/cluster", timeout=5).ok


class SeaweedFs(ObjectStore):
    """Kubeflow Pipelines' own store. `make check-cluster` installs each version beside this Python."""

    def __init__(self, folder, version):
        super().__init__(folder)
        self._program = Path(sys.prefix, f"seaweedfs-{version}", "bin", "weed")

    def __enter__(self):
        assert self._program.exists(), f"There is no {self._program}. `make check-cluster` installs it."
        self._data.mkdir(parents=True)
        keys = {
            "accessKey": self.environment["AWS_ACCESS_KEY_ID"],
            "secretKey": self.environment["AWS_SECRET_ACCESS_KEY"],
        }
        identity = {"name": "clickrank", "credentials": [keys], "actions": ["Admin"]}
        (self._log.parent / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master.port", "volume.port", "filer.port")
        options = {
            name: free_port() for name in (*parts, *(f"{part}.grpc" for part in parts), "s3.port.grpc")
        }
        options |= {
            "ip": HOST,
            "ip.bind": HOST,
            "dir": self._data,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 64,
            "master.peers": "none",
            "volume.max": 32,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.localSocket": "s3.sock",
            "s3.port": self.url.rpartition(":")[2],
            "s3.port.iceberg": 0,
        }
        return self._run([self._program, "server", *(f"-{k}={v}" for k, v in options.items())], {})

    def _is_ready(self):
        from s3fs import S3FileSystem

        try:
            requests.get(self.url, timeout=5)
        except requests.RequestException:
            return False
        key, secret = self.environment["AWS_ACCESS_KEY_ID"], self.environment["AWS_SECRET_ACCESS_KEY"]
        files = S3FileSystem(key=key, secret=secret, endpoint_url=self.url, skip_instance_cache=True)
        files.mkdir(BUCKET)
        files.pipe_file(f"{BUCKET}/ready", b"The first write waits for a volume.")
        return True


class Valkey(contextlib.AbstractContextManager):
    """One server with a password. It stores nothing on disk, so `stop` loses its data."""

    def __init__(self, folder):
        self._log, self._port = Path(folder, "valkey.log"), free_port()
        self.url = f"redis://{HOST}:{self._port}"
        self.environment = {"CLICKRANK_REDIS_PASSWORD": secrets.token_hex(16)}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        program = shutil.which("valkey-server")
        assert program, "valkey-server is not on PATH. `make check-cluster` installs it."
        self._log.write_text("")
        options = ["--bind", HOST, "--port", str(self._port), "--save", "", "--requirepass"]
        self.process = _start([program, *options, *self.environment.values()], {}, self._log)
        wait_for(lambda: "Ready to accept" in self._log.read_text(), [self.process], self._log)
        return self

    def stop(self):
        _end(self.process)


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
        Valkey(folder) as valkey,
        Dask(folder, minio.environment) as dask,
    ):
        environment = minio.environment | valkey.environment | {"DASK": dask.address, "VALKEY": valkey.url}
        if sys.argv[1:]:
            sys.exit(subprocess.run(sys.argv[1:], env=os.environ | environment).returncode)
        print("export", *(shlex.quote(f"{name}={value}") for name, value in environment.items()))
        print(f"clickrank run --data LOGS --workdir s3://{BUCKET}/work --set beam.dask=$DASK")
        print(f"clickrank serve --workdir s3://{BUCKET}/work --journal $VALKEY")
        print("# Ctrl-C stops MinIO, Valkey and Dask, and removes the bucket.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
