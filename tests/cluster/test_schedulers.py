"""The examples for Airflow and Kubernetes, each through its own tool's parser."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from kubernetes.client import ApiClient

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(("code", "seen_as"), [(0, 0), (3, 0), (1, 1), (2, 2)])
def test_the_cron_job_is_valid_and_takes_a_hold_for_done(tmp_path, code, seen_as):
    written, client = yaml.safe_load((EXAMPLES / "cronjob.yaml").read_text()), ApiClient()
    job = client.deserialize(SimpleNamespace(data=json.dumps(written)), "V1CronJob")
    assert (
        client.sanitize_for_serialization(job) == written
    )  # The parser drops any key that it does not know.
    (tmp_path / "clickrank").write_text(f"#!/bin/sh\nexit {code}\n")
    (tmp_path / "clickrank").chmod(0o755)
    [container] = job.spec.job_template.spec.template.spec.containers
    assert subprocess.run(container.command, env={"PATH": f"{tmp_path}:{os.defpath}"}).returncode == seen_as


def test_airflow_loads_the_dag_and_skips_on_a_hold(tmp_path):
    if not (python := os.environ.get("CLICKRANK_AIRFLOW_PYTHON")):
        pytest.skip("`make check-cluster` installs Airflow")
    program = (
        "import json, sys; from airflow.dag_processing.dagbag import DagBag\n"
        "bag = DagBag(sys.argv[1]); assert not bag.import_errors, bag.import_errors\n"
        "task = bag.dags['clickrank'].get_task('run')\n"
        "print(json.dumps([task.skip_on_exit_code, task.retries, sorted(task.downstream_task_ids)]))"
    )
    environment = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW__CORE__LOAD_EXAMPLES": "false", "PATH": os.defpath}
    ended = subprocess.run(
        [python, "-c", program, EXAMPLES / "airflow_dag.py"], env=environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout.splitlines()[-1]) == [[3], 2, ["status"]]
