import json
from datetime import timedelta
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from clickrank import storage
from clickrank.errors import InputError
from clickrank.storage import store
from clickrank.storage.workdir import Workdir
from clickrank_app.commands import report
from tests.clickrank.runs.report import sample_run
from tests.cloud.storage_server import StorageServer


def run_report(workdir, *arguments):
    app = typer.Typer()
    report.register(app)
    return CliRunner().invoke(app, ["--workdir", workdir.root, *arguments], catch_exceptions=False).stdout


def with_two_runs(root):
    """The newer run's id sorts first, as ids may on Vertex AI."""
    workdir = Workdir(root)
    later = sample_run.STARTED + timedelta(days=1)
    sample_run.summary(run_id="run-1", version=1).save(workdir.summary("run-1"))
    sample_run.summary(run_id="a-later", status="held", started=later).save(workdir.summary("a-later"))
    sample_run.releases()[0].save(storage.join(workdir.ledger, "000001.json"))
    storage.write_bytes(storage.join(root, "serving/clickrank/1/saved_model.pb"), b"")
    store.seal(storage.join(root, "serving/clickrank/1"))
    return workdir


@pytest.fixture
def workdir(tmp_path):
    return with_two_runs(str(tmp_path / "work"))


def test_the_newest_report_is_rebuilt_if_lost_and_otherwise_kept(workdir):
    path = Path(run_report(workdir).strip())
    assert str(path) == workdir.report("a-later")
    assert "<h1>Held back" in path.read_text()
    path.write_text("as the run wrote it")
    run_report(workdir)
    assert path.read_text() == "as the run wrote it"


@pytest.mark.parametrize("choice", [("--run", "run-1"), ("--version", "1")])
def test_an_earlier_run_can_be_written_elsewhere(workdir, tmp_path, choice):
    out = tmp_path / "mail" / "report.html"
    result = json.loads(run_report(workdir, *choice, "--out", str(out), "--json"))
    assert result == {"report": str(out), "run_id": "run-1", "status": "released", "version": 1}
    assert "Released as version 1" in out.read_text()


def test_wrong_choices_are_explained(workdir, tmp_path):
    for arguments, message in (
        (["--run", "../x"], "run-1, a-later"),
        (["--version", "9"], "no version 9"),
        (["--run", "run-1", "--version", "1"], "not both"),
        (["--out", str(tmp_path)], "is a folder"),
    ):
        with pytest.raises(InputError, match=message):
            run_report(workdir, *arguments)
    with pytest.raises(InputError, match="has no run"):
        run_report(Workdir(str(tmp_path / "empty")))


def test_a_report_is_fetched_from_a_bucket(tmp_path, monkeypatch):
    with StorageServer() as bucket:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", bucket.url)
        workdir = with_two_runs("gs://bucket/work")
        assert run_report(workdir) == "gs://bucket/work/runs/a-later/report.html\n"
        run_report(workdir, "--out", str(tmp_path / "report.html"))
    assert "<h1>Held back" in (tmp_path / "report.html").read_text()
