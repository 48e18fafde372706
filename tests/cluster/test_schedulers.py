"""The examples for Airflow and Kubernetes, each through its own tool's parser."""

import json
import os
import shutil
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


def test_the_cron_jobs_shell_passes_sigterm_on(tmp_path):
    job = yaml.safe_load((EXAMPLES / "cronjob.yaml").read_text())
    [container] = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    (tmp_path / "clickrank").write_text(
        "#!/bin/sh\ntrap 'echo stopped; exit 143' TERM\n"
        "sleep 1; echo started\nfor _ in $(seq 50); do sleep 0.1; done\n"
    )
    (tmp_path / "clickrank").chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    with subprocess.Popen(container["command"], env=environment, stdout=subprocess.PIPE, text=True) as shell:
        assert shell.stdout.readline() == "started\n"
        shell.terminate()
        assert (shell.stdout.read(), shell.wait()) == ("stopped\n", 143)


RUN_THE_DAG = """
import json, os, pathlib, sys
from airflow.dag_processing.dagbag import DagBag
from airflow.utils import db

db.initdb()
bag = DagBag(sys.argv[1])
assert not bag.import_errors, bag.import_errors
dag, states = bag.dags["clickrank"], []
assert dag.get_task("run").retries == 2
dag.get_task("run").retries = 0
for os.environ["RUN_EXIT"], os.environ["STATUS_EXIT"] in ("00", "30", "10", "31"):
    states.append(dag.test().state)
print("STATES", json.dumps(states))
"""


def test_an_airflow_run_fails_if_clickrank_fails_or_needs_a_person_and_not_on_a_hold(tmp_path):
    if not (python := os.environ.get("CLICKRANK_AIRFLOW_PYTHON")):
        pytest.skip("`make check-cluster` installs Airflow")
    (tmp_path / "dags").mkdir()
    dag = shutil.copy(EXAMPLES / "airflow_dag.py", tmp_path / "dags")
    (tmp_path / "clickrank").write_text('#!/bin/sh\n[ "$1" = run ] && exit $RUN_EXIT\nexit $STATUS_EXIT\n')
    (tmp_path / "clickrank").chmod(0o755)
    environment = {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "PATH": f"{tmp_path}:{os.defpath}",
    }
    ended = subprocess.run([python, "-c", RUN_THE_DAG, dag], env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert 'STATES ["success", "success", "failed", "failed"]' in ended.stdout
