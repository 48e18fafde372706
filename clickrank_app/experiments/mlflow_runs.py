"""Sends experiments to an MLflow tracking store, each as one run."""

import importlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from clickrank.config.recipes import as_text
from clickrank.errors import ClickrankError, InputError
from clickrank_app.experiments.record import Experiment

_TAG = "clickrank.experiment"


def send(experiments: Sequence[Experiment], uri: str) -> list[int]:
    """Sends those that the store lacks, and returns their ids. They go under their model's name."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")  # MLflow takes a folder only with this.
    try:
        mlflow = importlib.import_module("mlflow")
    except ImportError:
        raise InputError("--mlflow needs MLflow. Install it: clickrank-setup --with mlflow") from None
    try:
        client = mlflow.MlflowClient(uri)
        return [experiment.id for experiment in experiments if _send(client, experiment)]
    except mlflow.exceptions.MlflowException as error:
        raise ClickrankError(f"MLflow refused the experiments: {error.message}") from None


def _send(client: Any, experiment: Experiment) -> bool:
    mark = f"{experiment.id}-{experiment.created:%Y%m%d%H%M%S%f}"
    place = _mlflow_experiment(client, experiment.candidate.name)
    if client.search_runs([place], f"tags.`{_TAG}` = '{mark}' and attributes.status = 'FINISHED'"):
        return False
    tags = {_TAG: mark, "verdict": experiment.verdict, "baseline": experiment.baseline_name}
    started = int(experiment.created.timestamp() * 1000)
    run = client.create_run(place, started, tags, f"{experiment.kind} {experiment.id}").info.run_id
    for at, change in enumerate(experiment.changes):
        # MLflow takes few characters in a key, and a column may be named anything.
        key = change.key if re.fullmatch(r"\w+(\.[\w -]+)*", change.key[:251]) else f"change_{at}"
        client.log_param(run, key, as_text(change.after) if key == change.key else str(change))
    result = experiment.as_json()
    for group in ("metrics", "baseline_metrics", "difference", "cost"):
        for key, value in _numbers(group, result.get(group)):
            client.log_metric(run, key.removeprefix("metrics."), value)
    client.set_terminated(run, end_time=started)
    return True


def _mlflow_experiment(client: Any, model: str) -> str:
    """A deleted MLflow experiment keeps its name but takes no runs, so the next one is `MODEL-2`."""
    name, number = model, 1
    while (found := client.get_experiment_by_name(name)) and found.lifecycle_stage == "deleted":
        number += 1
        name = f"{model}-{number}"
    return found.experiment_id if found else client.create_experiment(name)


def _numbers(key: str, value: Any) -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        yield from (found for name, item in value.items() for found in _numbers(f"{key}.{name}", item))
    elif value is not None:
        yield key, value
