"""One CustomJob, from its request to its end. It never outlives the step that waits for it."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from google.cloud import aiplatform_v1 as sdk

from clickrank import progress
from clickrank.config import Config
from clickrank.errors import ClickrankError, ConfigError
from clickrank.storage.store import digest
from pipeline.runners.vertex import api
from pipeline.runners.vertex.project import Project

_State = sdk.JobState
_ENDED = (
    _State.JOB_STATE_SUCCEEDED,
    _State.JOB_STATE_PARTIALLY_SUCCEEDED,
    _State.JOB_STATE_FAILED,
    _State.JOB_STATE_CANCELLED,
    _State.JOB_STATE_EXPIRED,
)

_V5E = {
    "NEXT_PLUGGABLE_DEVICE_USE_C_API": "true",
    "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": "/opt/clickrank/lib/python3.11/site-packages/libtpu/libtpu.so",
}
"""TensorFlow reaches a v5e through libtpu as a plug-in. A v2 or v3 has TensorFlow's own runtime."""
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def _sigterm_raises() -> Iterator[None]:
    """A cancelled step gets SIGTERM, which by default ends Python with no chance to clean up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class RemoteTraining:
    def __init__(self, config: Config, job_uri: str, run_id: str) -> None:
        self._project = Project(config)
        assert self._project.settings.training
        self._machines = self._project.settings.training
        self._job_uri, self._run_id = job_uri, run_id
        self._labels = {"clickrank-job": digest(job_uri), "clickrank-run": digest(run_id)}
        self._jobs = api.connect(sdk.JobServiceClient, self._project)

    def run(self) -> None:
        request = self._request()
        deadline = time.monotonic() + self._machines.timeout_hours * 3600
        job = None
        with api.explained(self._project, "run the training job"), _sigterm_raises():
            try:
                job = api.create_once(
                    self._existing,
                    lambda: api.send(
                        self._jobs.create_custom_job, parent=self._project.parent, custom_job=request
                    ),
                )
                link = self._project.console(f"training/{job.name.rsplit('/', 1)[1]}")
                progress.current().message(f"Training on {self._machines.machine_type}: {link}")
                job = self._wait(job, deadline)
            except BaseException:
                self._cancel(job)
                raise
        if job.state != _State.JOB_STATE_SUCCEEDED:
            state = job.state.name.removeprefix("JOB_STATE_").lower()
            reason = job.error.message.rstrip(".") or "no reason was given"
            raise ClickrankError(f"The training job ended as {state}: {reason}.\nIts logs: {link}")

    def _existing(self) -> Any:
        """A job that still writes this training's output, or the one that has written it for this run.

        A step that was killed outright leaves its job behind, and two jobs must not share checkpoints.
        """
        same = f"labels.clickrank-job={self._labels['clickrank-job']}"
        for job in api.listed(self._jobs.list_custom_jobs, parent=self._project.parent, filter=same):
            ours = job.labels.get("clickrank-run") == self._labels["clickrank-run"]
            if ours and job.state == _State.JOB_STATE_SUCCEEDED:
                return job
            if job.state not in (*_ENDED, _State.JOB_STATE_CANCELLING):
                return job
        return None

    def _wait(self, job: Any, deadline: float) -> Any:
        while job.state not in _ENDED:
            # The service's own timeout does not count the wait for machines.
            if time.monotonic() > deadline:
                raise ClickrankError(
                    f"The training job {job.name} took over {self._machines.timeout_hours:g} hours and was "
                    "cancelled. Raise vertex.training.timeout_hours; the next run resumes from a checkpoint."
                )
            time.sleep(api.POLL_SECONDS)
            job = api.call(self._jobs.get_custom_job, name=job.name)
        return job

    def _cancel(self, job: Any) -> None:
        try:
            with api.explained(self._project, "cancel the training job"):
                job = job or self._existing()  # The step may have been stopped during the request.
                if job and job.state not in _ENDED:
                    api.call(self._jobs.cancel_custom_job, name=job.name)
        except api.VertexError as error:
            _log.warning("%s", error)

    def _request(self) -> Any:
        settings, machines = self._project.settings, self._machines
        machine: dict[str, Any] = {
            "machine_type": machines.machine_type,
            "tpu_topology": machines.tpu_topology,
        }
        if machines.accelerator_type:
            machine["accelerator_type"] = accelerator(machines.accelerator_type)
            machine["accelerator_count"] = machines.accelerator_count
        pool = {
            "machine_spec": machine,
            "disk_spec": {"boot_disk_size_gb": machines.disk_gb},
            "container_spec": {
                "image_uri": machines.image or settings.image,
                "command": ["python", "-m", "trainer"],
                "args": ["--job", self._job_uri, "--gpus", str(machines.gpus), "--record-hold"],
                "env": [
                    {"name": name, "value": value} for name, value in _V5E.items() if machines.tpu_topology
                ],
            },
        }
        # The first pool is the chief alone. Vertex AI describes the pools to each worker in TF_CONFIG.
        counts = [1, machines.workers - 1] if machines.workers > 1 else [1]
        return sdk.CustomJob(
            display_name=f"{self._project.name} training for {self._run_id}"[:128],
            labels=self._project.labels | self._labels,
            job_spec={
                "worker_pool_specs": [pool | {"replica_count": count} for count in counts],
                "scheduling": {
                    "timeout": timedelta(seconds=max(1, round(machines.timeout_hours * 3600))),
                    "restart_job_on_worker_restart": machines.workers > 1,
                    "strategy": "SPOT" if machines.spot else None,
                },
                "service_account": settings.service_account,
                "network": settings.network,
            },
            **self._project.encryption,
        )


def accelerator(name: str) -> Any:
    known = [
        kind.name for kind in sdk.AcceleratorType if kind.name.startswith(("NVIDIA", "TPU_V2", "TPU_V3"))
    ]
    if name not in known:
        raise ConfigError(f"vertex.training.accelerator_type: {name!r} is not one of {', '.join(known)}.")
    return sdk.AcceleratorType[name]
