"""PipelineJobs: one is described, created once, and followed to its end."""

import re
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from google.api_core import exceptions as api_errors
from google.cloud import aiplatform_v1 as sdk
from google.protobuf import json_format

from clickrank.config import Config
from clickrank.errors import ClickrankError, InputError
from clickrank.runs.summary import RunSummary
from clickrank.storage.workdir import Workdir
from pipeline.runners.vertex import api
from pipeline.runners.vertex.project import MODEL_LABEL, Project

_State = sdk.PipelineState
ENDED = (_State.PIPELINE_STATE_SUCCEEDED, _State.PIPELINE_STATE_FAILED, _State.PIPELINE_STATE_CANCELLED)


def as_sent(request: Any) -> dict[str, Any]:
    """A request's JSON, as the REST API takes it."""
    return json_format.MessageToDict(type(request).pb(request))


def job_id(config: Config, chosen: str | None) -> str:
    if chosen is None:
        return f"{Project(config).name}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
    if not re.fullmatch(r"[a-z][a-z0-9-]{0,126}", chosen):
        raise InputError(
            "--job-id: must start with a letter and hold up to 127 lower-case letters, digits and hyphens; "
            f"received {chosen!r}."
        )
    return chosen


def job_request(config: Config, spec: dict[str, Any], name: str = "") -> Any:
    """A CreatePipelineJobRequest. A schedule's has no `name`: the service names each of its runs."""
    project = Project(config)
    job = sdk.PipelineJob(
        display_name=config.name,
        labels=project.labels,
        runtime_config={"gcs_output_directory": Workdir(config.workdir).pipeline_root},
        service_account=project.settings.service_account,
        network=project.settings.network,
        **project.encryption,
    )
    job.pipeline_spec = spec
    return sdk.CreatePipelineJobRequest(parent=project.parent, pipeline_job=job, pipeline_job_id=name)


def console_link(config: Config, name: str) -> str:
    return Project(config).console(f"pipelines/runs/{name}")


class Jobs:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._project = Project(config)
        self._client = api.connect(sdk.PipelineServiceClient, self._project)

    def create(self, request: Any) -> bool:
        """False if the job was there already. The id is ours, so no repeat can make a second job."""
        name = request.pipeline_job_id
        with api.explained(self._project, f"create the job {name}"):
            try:
                api.RETRY(self._client.create_pipeline_job)(request, timeout=api.REQUEST_SECONDS)
                return True
            except api_errors.Conflict:
                job = self._get(name)
        if job.labels.get(MODEL_LABEL) != self._project.name:
            raise InputError(f"--job-id: {name} is the job of another pipeline. Choose another id.")
        return False

    def follow(self, name: str, tell: Callable[[str], None]) -> RunSummary:
        """Tells each change of a step's state. Returns the run's own account once the job has ended."""
        told: dict[str, str] = {}
        while True:
            with api.explained(self._project, f"follow the job {name}, which goes on"):
                job = self._get(name)
            for task in sorted(_steps(job), key=lambda task: task.create_time or datetime.now(UTC)):
                state = task.state.name.lower().replace("_", " ")
                if told.get(task.task_name) != state:
                    told[task.task_name] = state
                    tell(f"{task.task_name}: {state}")
            if job.state in ENDED:
                return self._summary(name, job)
            time.sleep(api.POLL_SECONDS)

    def running(self, schedules: list[str]) -> list[str]:
        """The ids of the unfinished jobs that these schedules started."""
        unfinished = " AND ".join(f'state!="{state.name}"' for state in ENDED)
        jobs = api.listed(self._client.list_pipeline_jobs, parent=self._project.parent, filter=unfinished)
        ids = {last_part(name) for name in schedules}
        return [last_part(job.name) for job in jobs if last_part(job.schedule_name) in ids]

    def _get(self, name: str) -> Any:
        return api.call(self._client.get_pipeline_job, name=f"{self._project.parent}/pipelineJobs/{name}")

    def _summary(self, name: str, job: Any) -> RunSummary:
        uri = Workdir(self._config.workdir).summary(name)
        try:
            summary = RunSummary.load(uri)
        except FileNotFoundError:
            summary = None
        cancelled = job.state == _State.PIPELINE_STATE_CANCELLED
        if summary and summary.status != "running" and not (cancelled and summary.status == "failed"):
            return summary
        # A step that never started, ran out of memory or was cancelled had no chance to give its account.
        failed = [task for task in _steps(job) if task.state == sdk.PipelineTaskDetail.State.FAILED]
        if cancelled:
            what = f"The job {name} was cancelled"
        elif failed:
            what = f"{failed[0].task_name} failed: {failed[0].error.message or job.error.message}"
        elif job.state == _State.PIPELINE_STATE_FAILED:
            what = f"The job {name} failed: {job.error.message}"
        else:
            what = f"The job {name} ended, but {uri} does not say how. Check that workdir is the job's"
        raise ClickrankError(f"{what.rstrip('.')}.\nIts logs: {console_link(self._config, name)}")


def last_part(resource: str) -> str:
    return resource.rsplit("/", 1)[-1]


def _steps(job: Any) -> list[Any]:
    """The job itself is listed as a task too: the one without a parent."""
    return [task for task in job.job_detail.task_details if task.parent_task_id]
