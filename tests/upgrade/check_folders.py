"""Today's code on what each earlier release stored. `make check-upgrade` runs this; `make test` does not."""

import contextlib
import csv
import json
import os
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from tests.command import COMMAND, clickrank_json
from tests.upgrade import user
from tests.upgrade.user import NEW_DAY, PASSWORD, PROJECTS, command, run_pipeline

RELEASES = ("a6579e9", "f560b7a")
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session", params=RELEASES)
def made(request, tmp_path_factory):
    """What a release made in `home`, set aside as `made`. CLICKRANK_UPGRADE_CACHE keeps it between checks."""
    place = Path(os.environ.get("CLICKRANK_UPGRADE_CACHE") or tmp_path_factory.mktemp("upgrade"))
    code, home, kept = (place.resolve() / request.param / name for name in ("code", "home", "made"))
    if not kept.exists():
        for folder in (code, home):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
        assert archive.returncode == 0, (
            f"{archive.stderr.decode()}A shallow clone needs `git fetch --unshallow`."
        )
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
        environment = os.environ | {"PYTHONPATH": str(code)}
        subprocess.run([sys.executable, "-P", user.__file__, code], cwd=home, env=environment, check=True)
        home.rename(kept)
    return kept


@pytest.fixture(autouse=True)
def _as_the_release_left_it(made, monkeypatch):
    home = made.with_name("home")
    shutil.rmtree(home, ignore_errors=True)
    shutil.copytree(made, home, symlinks=True)
    monkeypatch.chdir(home)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.fixture
def counted(made):
    """Whether the release had counters and holdouts. Its `dynamic` then has day_3 quarantined."""
    return made.parent.name != "a6579e9"


@pytest.fixture
def heard(_as_the_release_left_it):
    """What the webhook gets, at the address that the release was given."""
    with user.webhook(urllib.parse.urlsplit(Path("webhook.txt").read_text()).port) as (_, posts):
        yield posts


def listed_before(project):
    return json.loads(Path("releases.json").read_text())[project]


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def probabilities(path):
    return np.array([float(row["probability"]) for row in rows_of(path)])


def assert_scores_as(project, origin, *options):
    """The scores replace the release's own file of them, as a repeated command's would."""
    out = shutil.copy(f"{project}-{origin}.csv", "scores.csv")
    expected = probabilities(out)
    assert command("score", NEW_DAY, "--workdir", project, "--out", out, *options)["rows"] == 4000
    assert expected.std() > 0.05
    np.testing.assert_allclose(probabilities(out), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("project", PROJECTS)
def test_releases_are_listed_as_before(project):
    for before, now in zip(listed_before(project), command("releases", "--workdir", project), strict=True):
        del before["age_seconds"]
        assert {field: now[field] for field in before} == before


@pytest.mark.parametrize("project", PROJECTS)
def test_every_version_scores_as_before(project):
    for release in listed_before(project):
        options = [] if release["live"] else ["--version", release["version"]]
        assert_scores_as(project, release["restores"] or release["version"], *options)


@pytest.mark.parametrize("project", PROJECTS)
def test_a_lost_report_is_rebuilt_from_the_summary(project):
    release = [release for release in listed_before(project) if not release["restores"]][-1]
    report = Path(command("report", "--workdir", project)["report"])
    report.unlink()
    found = command("report", "--workdir", project, "--version", release["version"])
    assert (found["report"], found["run_id"]) == (str(report), release["run_id"])
    assert f"Released as version {release['version']}" in report.read_text()
    assert f"{release['metrics']['auc']:.4f}" in report.read_text()


@contextlib.contextmanager
def serving(project):
    arguments = ["serve", "--workdir", project, "--port", "0", "--grpc-port", "0", "--json"]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            printed = ""
            while not printed.rstrip().endswith("}"):
                printed += (line := server.stdout.readline())
                assert line, "The server ended before it was ready."
            yield json.loads(printed)["rest"]
        finally:
            server.terminate()


@pytest.mark.parametrize(("project", "version", "origin"), [("static", 3, 1), ("dynamic", 2, 2)])
def test_the_live_model_is_served(project, version, origin):
    instances = [
        {"price": row["price"] and float(row["price"]), "site": row["site"], "ad": row["ad"]}
        | {"tags": row["tags"].split("|") if row["tags"] else []}
        for row in rows_of(NEW_DAY)[:200]
    ]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving(project) as url:
        answer = json.load(direct.open(f"{url}:predict", json.dumps({"instances": instances}).encode(), 60))
    assert answer["model_version"] == version
    expected = probabilities(f"{project}-{origin}.csv")[:200]
    np.testing.assert_allclose(answer["predictions"], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("project", "live", "origin"), [("static", 3, 1), ("dynamic", 2, 2)])
def test_a_new_day_starts_warm_and_can_be_rolled_back(project, live, origin, counted, heard):
    """One project runs from its saved config, and the other from the file that `init` wrote."""
    shutil.move(NEW_DAY, "logs")
    if project == "static":
        result = clickrank_json("run", "--workdir", project)
    else:
        command("prune", "--workdir", project)
        result = clickrank_json("run", f"{project}.yaml")
    shutil.copy(f"logs/{NEW_DAY.name}", NEW_DAY)
    assert (result["status"], result["version"]) == ("released", live + 1), result["reasons"]
    assert (result["baseline_version"], result["warm_start"]) == (live, True), result["notes"]
    assert result["carried_over"] > 0.9 and result["metrics"]["auc"] > 0.75
    roles = [(day["name"], day["role"]) for day in result["days"]]
    trained = [name for name, role in roles if role == "train"]
    if not counted:
        assert [role for _, role in roles] == ["seen"] * (origin + 1) + ["train"] * (3 - origin) + ["eval"]
    elif project == "static":
        assert trained[-2:] == ["day_3", "day_4"]
    else:
        assert result["quarantined"] == ["day_3"] and "day_3" not in trained and "day_4" in trained

    assert [(path, body["version"]) for path, body in heard] == [(f"/{PASSWORD}", live + 1)]
    files = [path for path in Path(project).rglob("*") if path.is_file()]
    holders = [path.parent.name for path in files if PASSWORD.encode() in path.read_bytes()]
    assert holders == ["clickrank-secrets"] * (project == "static")
    assert len(Path(project, "config.yaml").read_text().splitlines()) < 60

    command("prune", "--workdir", project, "--keep", 1)
    assert command("rollback", "--workdir", project)["restores"] == origin
    assert_scores_as(project, origin)


@pytest.mark.usefixtures("heard")
def test_the_model_that_was_rolled_back_is_not_released_again():
    summary = run_pipeline("static")
    assert (summary.status, summary.exit_code) == ("held", 3), summary.reasons
    assert "rolled back" in " ".join(summary.reasons)
    assert command("releases", "--workdir", "static")[-1]["version"] == 3


def test_status_has_the_rollback_and_the_quarantine(counted):
    assert command("status", "static.yaml")["rollback"] == {"from": 2, "to": 1, "reason": "bids too high"}
    assert command("status", "--workdir", "dynamic")["quarantined"] == ["day_3"] * counted


@pytest.mark.parametrize(("project", "arguments", "origin"), [("static", [2], 2), ("dynamic", [], 1)])
def test_a_rollback_restores_the_earlier_scores(project, arguments, origin):
    live = command("rollback", *arguments, "--workdir", project)
    assert (live["version"], live["restores"]) == (len(listed_before(project)) + 1, origin)
    assert_scores_as(project, origin)


def test_prune_frees_what_the_release_stored_and_keeps_what_is_live():
    for version in (2, 1, 2):
        command("rollback", version, "--workdir", "static")
    Path("static/releases/notes.md").write_text("mine")
    stored = set(Path("static/store").glob("*/*"))
    removed = command("prune", "--workdir", "static", "--keep", 1)["removed"]
    # Version 1 and version 2 are each the first of their day.
    assert sorted(os.listdir("static/serving/clickrank")) == ["1", "2", "5", "6"]
    assert set(Path("static/store").glob("*/*")) < stored
    assert not any(map(os.path.exists, removed))
    assert Path("static/releases/notes.md").read_text() == "mine"
    assert_scores_as("static", 2)


def test_commands_replace_the_files_that_the_release_wrote():
    outputs = [Path(name) for name in ("profile.json", "generated.csv", "report.html", "pipeline.yaml")]
    before = [path.stat().st_mtime_ns for path in outputs]
    user.write_outputs("static")
    assert all(path.stat().st_mtime_ns > then for path, then in zip(outputs, before, strict=True))


def test_a_stored_profile_generates_a_log_that_the_model_reads():
    command("synth", "--rows", 300, "--profile", "profile.json", "--out", "new.csv")
    scored = command("score", "new.csv", "--workdir", "static", "--out", "scores.csv")
    assert (scored["rows"], scored["bad_rows"]) == (300, 0)
