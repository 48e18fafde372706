"""Runs and recurring runs on a Kubeflow Pipelines deployment, through KFP's own client."""

import contextlib
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import kfp
import kfp_server_api
import urllib3
import yaml
from croniter import croniter

from clickrank.config import Config
from clickrank.errors import ClickrankError, ConfigError
from clickrank.runs import lifecycle
from clickrank.runs.summary import RunSummary, StepResult
from clickrank.storage.store import digest
from clickrank.storage.workdir import Workdir
from pipeline.runners.kubeflow.task import find_run
from pipeline.runners.timetables import Scheduled, require_for_every_run

POLL_SECONDS = 10
_ENDED = ("SUCCEEDED", "SKIPPED", "FAILED", "CANCELED")
_PREFIX = "clickrank "
Documents = list[dict[str, Any]]


class Kubeflow:
    def __init__(self, config: Config) -> None:
        if not (config.kubeflow and config.kubeflow.host):
            raise ConfigError(
                "kubeflow.host: must be set to the API's address, such as http://localhost:8888."
            )
        self._config, self._settings, self._name = config, config.kubeflow, _PREFIX + config.name
        with self._explained():
            self._client = kfp.Client(
                host=self._settings.host,
                namespace=self._settings.namespace or "kubeflow",
                existing_token=os.environ.get("KFP_TOKEN"),
            )

    def submit(self, documents: Documents, name: str | None) -> tuple[str, bool]:
        """The run's id, and whether it is new. With the `name` of an earlier run, nothing starts."""
        config = self._config
        arguments = {"as_of": config.window.as_of or "", "gate_override": config.gate.override or ""}
        with self._explained(), _package(documents) as package:
            experiment = self._experiment()
            if name and (
                earlier := self._client.list_runs(experiment_id=experiment, filter=_named(name)).runs
            ):
                return earlier[0].run_id, False
            run = self._client.run_pipeline(
                experiment,
                name or f"{config.name} {lifecycle.new_run_id()}",
                package,
                arguments,
                service_account=self._settings.service_account,
            )
        return run.run_id, True

    def link(self, run_id: str) -> str:
        return f"{str(self._settings.host).rstrip('/')}/#/runs/details/{run_id}"

    def follow(self, run_id: str, tell: Callable[[str], None]) -> RunSummary:
        """Waits for the run, and returns its summary from the work folder."""
        state, workdir = None, Workdir(self._config.workdir)
        while state not in _ENDED:
            time.sleep(POLL_SECONDS if state else 0)
            with self._explained():
                before, state = state, self._client.get_run(run_id).state or "PENDING"
            if state != before:
                tell(f"The run is {state.lower()}.")
        own = find_run(workdir, run_id)
        summary = lifecycle.open_summary(workdir, own) if own else lifecycle.new_summary(self._config, run_id)
        lost = StepResult(
            status="failed", reasons=[f"The run ended as {str(state).lower()}. See {self.link(run_id)}"]
        )
        return summary.plus(lost) if summary.status == "running" else summary

    def apply(self, documents: Documents) -> tuple[str, Scheduled]:
        """`created`, `replaced` or `unchanged`, and the model's recurring run. A paused one stays paused."""
        if not (cron := self._settings.cron):
            raise ConfigError("kubeflow.cron: must be set, such as '30 4 * * *' for 04:30 every day.")
        require_for_every_run(self._config)
        mark = digest(documents, cron, self._settings.service_account, self._settings.experiment)
        with self._explained(), _package(documents) as package:
            earlier = self._own()
            kept = next((job for job in earlier if job.description == mark), None)
            job = kept or self._client.create_recurring_run(
                self._experiment(),
                self._name,
                mark,
                cron_expression=_kubeflow_cron(cron),
                max_concurrency=1,
                no_catchup=True,
                pipeline_package_path=package,
                enabled=all(other.status != "DISABLED" for other in earlier),
                service_account=self._settings.service_account,
            )
            for other in (other for other in earlier if other is not kept):
                self._client.delete_recurring_run(other.recurring_run_id)
        return "unchanged" if kept else "replaced" if earlier else "created", _described(job)

    def every_model(self) -> list[Scheduled]:
        with self._explained():
            return [_described(job) for job in self._recurring() if job.display_name.startswith(_PREFIX)]

    def pause(self) -> list[Scheduled]:
        return self._for_own(self._client.disable_recurring_run, "paused")

    def resume(self) -> list[Scheduled]:
        return self._for_own(self._client.enable_recurring_run, "active")

    def delete(self) -> list[Scheduled]:
        return self._for_own(self._client.delete_recurring_run, "deleted")

    def _for_own(self, act: Callable[[str], Any], state: str) -> list[Scheduled]:
        with self._explained():
            for job in (own := self._own()):
                act(job.recurring_run_id)
        return [_described(job, state) for job in own]

    def _own(self) -> list[Any]:
        return [job for job in self._recurring() if job.display_name == self._name]

    def _recurring(self) -> Iterator[Any]:
        token: str | None = ""
        while token is not None:
            page = self._client.list_recurring_runs(token, 100, namespace=self._settings.namespace)
            yield from page.recurring_runs or ()
            token = page.next_page_token or None

    def _experiment(self) -> str:
        return self._client.create_experiment(
            self._settings.experiment, namespace=self._settings.namespace
        ).experiment_id

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """KFP's client prints links, which must not mix with `--json`."""
        host = self._settings.host
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        except kfp_server_api.ApiException as error:
            remedy = " Set KFP_TOKEN and kubeflow.namespace." * (error.status in (401, 403))
            raise ClickrankError(
                f"{host} refused the request ({error.status}): {error.body!s:.500}{remedy}"
            ) from None
        except (urllib3.exceptions.HTTPError, TimeoutError):
            raise ClickrankError(
                f"Kubeflow Pipelines does not answer at {host}. Check kubeflow.host."
            ) from None


@contextlib.contextmanager
def _package(documents: Documents) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", prefix="clickrank-", suffix=".yaml") as file:
        yaml.safe_dump_all(documents, file)
        file.flush()
        yield file.name


def _kubeflow_cron(line: str) -> str:
    """KFP's lines start with the seconds. Its parser refuses 7 for Sunday, and a range like `fri-mon`."""
    fields, whole_ranges = line.split(), ("0-59", "0-23", "1-31", "1-12", "0-6")
    for at, values in enumerate(croniter.expand(line)[0]):
        if not re.fullmatch(r"\*(/\d+)?", fields[at]):
            fields[at] = whole_ranges[at] if values == ["*"] else ",".join(map(str, values))
    return " ".join(["0", *fields])


def _named(name: str) -> str:
    return json.dumps({"predicates": [{"operation": "EQUALS", "key": "display_name", "stringValue": name}]})


def _described(job: Any, state: str = "") -> Scheduled:
    state = state or ("paused" if job.status == "DISABLED" else "active")
    cron = job.trigger.cron_schedule.cron.partition(" ")[2]
    return Scheduled(job.recurring_run_id, job.display_name.removeprefix(_PREFIX), state, cron, None, None)
