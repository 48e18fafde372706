import errno
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from clickrank.config import Config
from clickrank.errors import DataError, HeldError
from clickrank.runs import announcement, lifecycle
from clickrank.runs.summary import RunSummary, StepResult
from clickrank.storage.workdir import Workdir
from tests.clickrank.releases.fake_releases import with_releases


@pytest.fixture
def webhook(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.answers.pop(0) if server.answers else 200)
            self.end_headers()

    monkeypatch.setattr("clickrank.runs.webhook._PAUSES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.answers = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def config(tmp_path, webhook):
    return Config(workdir=str(tmp_path), release={"webhook": webhook.url})


def stored(config, run_id):
    return RunSummary.load(Workdir(config.workdir).summary(run_id))


def started(config, run_id, status="running"):
    summary = lifecycle.new_summary(config, run_id).plus(StepResult(status=status))
    summary.save(Workdir(config.workdir).summary(run_id))
    return summary


@pytest.mark.parametrize(("status", "calls"), [("released", 1), ("held", 1), ("failed", 1), ("unchanged", 0)])
def test_verdict_is_stored_and_told(config, webhook, status, calls):
    started(config, "run")
    summary = lifecycle.record(config, "run", StepResult(step="Pusher", status=status, reasons=["Because."]))
    told = [(body["status"], body["run_id"], body["text"]) for body in webhook.heard]
    assert told == [(status, "run", f"clickrank: {status}. Because.")] * calls
    assert (stored(config, "run").status, summary.notes) == (status, [])
    assert sorted(path.name for path in Path(config.workdir).glob("runs/run/*")) == [
        "report.html",
        "summary.json",
    ]
    assert not any("/secret" in path.read_text() for path in Path(config.workdir).glob("runs/run/*"))


def test_webhook_is_tried_again(config, webhook):
    webhook.answers = [500, 503]
    summary = started(config, "run", "held")
    announcement.notify(summary, config)
    assert (len(webhook.heard), summary.notes) == (3, [])


@pytest.mark.usefixtures("webhook")
@pytest.mark.parametrize("path", ["secret", "a secret", "secreté"])
def test_unreachable_webhook_is_a_note_that_keeps_its_address_secret(tmp_path, path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/{path}"
        config = Config(workdir=str(tmp_path), release={"webhook": url})
        lifecycle.conclude(started(config, "run", "released"), config)
    summary = stored(config, "run")
    assert (summary.status, summary.exit_code) == ("released", 0)
    assert "could not be reached" in summary.notes[0]
    assert "secret" not in summary.notes[0]


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (HeldError("NaN"), ("held", 3, ["NaN"], None)),
        (DataError("log:3: bad"), ("failed", 2, ["log:3: bad"], "Trainer")),
        (RuntimeError("Traceback:\n  line 1\nthe cause"), ("failed", 1, ["the cause"], "Trainer")),
        (MemoryError(), ("failed", 1, ["MemoryError"], "Trainer")),
    ],
)
def test_abort_gives_the_verdict_once(config, webhook, error, verdict):
    lifecycle.abort(config, "run", error, "Trainer")
    summary = lifecycle.abort(config, "run", RuntimeError("its echo"))
    assert (summary.status, summary.exit_code, summary.reasons, summary.failed_step) == verdict
    assert len(webhook.heard) == 1


def test_fault_after_a_release_leaves_it_released(config):
    started(config, "run", "released")
    summary = lifecycle.abort(config, "run", RuntimeError("boom"))
    assert (summary.status, summary.exit_code, summary.notes) == ("released", 1, ["After the verdict: boom"])


def test_verdict_outlives_a_full_disk(config, webhook, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    started(config, "run")
    monkeypatch.setattr("clickrank.storage.open_write", fail)
    with pytest.raises(RuntimeError) as echo:
        try:
            lifecycle.record(config, "run", StepResult(step="DataChecks", status="held", reasons=["Drift."]))
        except lifecycle.UnstoredVerdictError as error:
            raise RuntimeError("its echo") from error
    assert lifecycle.abort(config, "run", echo.value).reasons == ["Drift."]
    assert [body["status"] for body in webhook.heard] == ["held"]


def test_next_run_fails_a_killed_one(config, webhook):
    for run_id, status in (("1", "held"), ("2", "running"), ("3", "running"), ("4", "running")):
        started(config, run_id, status)
    Path(Workdir(config.workdir).summary("3")).write_text("{")
    lifecycle.close_killed(config, "4")
    assert [run.status for run in lifecycle.summaries(Workdir(config.workdir))] == [
        "held",
        "failed",
        "running",
    ]
    assert [body["reasons"] for body in webhook.heard] == [
        ["Run 2 was killed, or could not store its verdict."]
    ]


@pytest.mark.parametrize(
    ("earlier", "was_cut_off"), [("released", False), ("running", True), ("failed", True)]
)
def test_run_cut_off_in_its_push_is_credited_with_the_release(config, earlier, was_cut_off):
    ledger = with_releases(config.workdir, "a")
    started(config, "a", earlier)
    assert lifecycle.credit_interrupted_release(ledger) == was_cut_off
    assert stored(config, "a").status == "released"


def test_results_are_folded_in_order_and_a_retry_replaces_a_failure(config):
    def record(step, **found):
        return lifecycle.record(config, "run", StepResult(step=step, seconds=1, **found))

    started(config, "run")
    record("ExampleGen", notes=["first"], store_keys=["a"], reused=True)
    assert record("DataChecks", status="failed", reasons=["Out of memory."]).failed_step == "DataChecks"
    record("DataChecks", notes=["second"], store_keys=["b"])
    summary = lifecycle.open_summary(Workdir(config.workdir), "run")
    assert (summary.status, summary.reasons, summary.failed_step) == ("running", [], None)
    assert (summary.notes, summary.store_keys, summary.reused) == (
        ["first", "second"],
        ["a", "b"],
        ["ExampleGen"],
    )
