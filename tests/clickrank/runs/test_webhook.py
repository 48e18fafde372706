"""The webhook: its address is stored nowhere but in a private file, and its answers are believed."""

import base64
import http.server
import json
import shutil
import sqlite3
import threading
from pathlib import Path

import pytest

from clickrank.config import load_config, secrets
from clickrank.config.remembered import remember, remembered_config
from clickrank.errors import ConfigError
from clickrank.runs import announcement, lifecycle, webhook
from clickrank.storage import store

PASSWORD = "T0-B0-hunter2"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.heard.append(
            (self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        )
        self.send_response(int(self.path[1:]) if self.path[1:].isdecimal() else 200)
        self.send_header("Location", "/moved")
        self.end_headers()

    def do_GET(self):
        self.send_response(200 if self.path == "/v1/projects/p/secrets/hook/versions/latest:access" else 403)
        self.end_headers()
        data = base64.b64encode(f"{self.server.url}/{PASSWORD}".encode()).decode()
        self.wfile.write(json.dumps({"payload": {"data": data}}).encode())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(webhook, "_PAUSES", (0, 0))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def alert_from_another_process(workdir):
    """The notes of a failed run that is given only the work folder."""
    secrets.addresses.clear()
    config = remembered_config(str(workdir))
    summary = lifecycle.new_summary(config, "run").plus(lifecycle.failure(ValueError("broken")))
    announcement.notify(summary, config)
    return summary.notes


def holders(folder):
    return [path for path in folder.rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize("kind", ["address", "env", "file", "secret"])
def test_each_reference_alerts_and_the_work_folder_has_no_address(tmp_path, monkeypatch, server, kind):
    address = f"{server.url}/{PASSWORD}"
    monkeypatch.setenv("HOOK", address)
    (tmp_path / "hook.txt").write_text(f"\ufeff{address}\r\n")
    given = {"env": "env:HOOK", "file": "file:hook.txt", "secret": "secret:projects/p/secrets/hook"}
    settings = {"workdir": "work", "release": {"webhook": given.get(kind, address)}}
    (tmp_path / "config.yaml").write_text(json.dumps(settings | {"vertex": {"api_endpoint": server.url}}))
    remember(config := load_config(str(tmp_path / "config.yaml")))
    assert PASSWORD not in config.model_dump_json() + repr(config)
    assert alert_from_another_process(tmp_path / "work") == holders(tmp_path / "work") == []
    assert [path for path, _ in server.heard] == [f"/{PASSWORD}"]


def test_an_address_from_set_is_kept_in_one_private_file_until_it_is_replaced(tmp_path, server):
    remember(load_config(workdir=str(tmp_path), sets=[f"release.webhook={server.url}/{PASSWORD}"]))
    assert alert_from_another_process(tmp_path) == [] and len(server.heard) == 1
    remember(remembered_config(str(tmp_path)))
    [private] = holders(tmp_path)
    assert private.stat().st_mode & 0o077 == private.parent.stat().st_mode & 0o077 == 0
    remember(load_config(workdir=str(tmp_path), sets=["release.webhook=env:NOT_SET"]))
    assert not holders(tmp_path)
    assert "env:NOT_SET is empty" in alert_from_another_process(tmp_path)[0]


def test_a_refused_secret_names_the_role_and_a_wrong_address_is_not_quoted(tmp_path, server):
    sets = ["release.webhook=secret:projects/p/secrets/other", f"vertex.api_endpoint={server.url}"]
    remember(load_config(workdir=str(tmp_path), sets=sets))
    assert "secretAccessor" in alert_from_another_process(tmp_path)[0]
    with pytest.raises(ConfigError, match="env:NAME") as refused:
        load_config(sets=[f"release.webhook=htps://host/{PASSWORD}"])
    assert PASSWORD not in str(refused.value)


def test_a_run_takes_the_address_out_of_an_old_work_folder_and_still_alerts(tmp_path, server):
    work = shutil.copytree(Path(__file__).parents[2] / "formats/version_2", tmp_path / "work")
    address, saved = f"{server.url}/{PASSWORD}", work / "config.yaml"
    saved.write_text(saved.read_text().replace("webhook: null", f"webhook: {address}"))
    job = json.dumps({"config": {"release": {"webhook": address}}}, indent=1)
    (resume := work / "releases/a/resume").mkdir(parents=True)
    (resume / "job.json").write_text(job)
    (resume / store.SEAL).write_text(json.dumps({"files": {"job.json": len(job)}}))
    database = sqlite3.connect(work / "metadata.sqlite", isolation_level=None)
    database.execute("CREATE TABLE ExecutionProperty AS SELECT 'config' AS name, ? AS string_value", [job])
    database.close()
    lifecycle.start(remembered_config(str(work)), "run")
    assert [path.parent.name for path in holders(work)] == ["clickrank-secrets"]
    assert store.is_whole(str(resume)) and json.loads((resume / "job.json").read_text())
    assert alert_from_another_process(work) == [] and len(server.heard) == 1


@pytest.mark.parametrize(
    ("code", "paths", "fault"),
    [
        (301, ["/301", "/moved"], None),
        (308, ["/308", "/moved"], None),
        (302, ["/302"], "it answered 302, a redirect. Give release.webhook the final address"),
        (400, ["/400"], "it answered 400"),
        (429, ["/429"] * 3, "it answered 429"),
    ],
)
def test_a_redirect_keeps_the_body_and_a_refusal_is_not_repeated(server, code, paths, fault):
    assert webhook.post(f"{server.url}/{code}", {"text": "hello"}) == fault
    assert server.heard == [(path, {"text": "hello"}) for path in paths]


def test_google_chat_gets_the_text_alone(server):
    assert webhook.post(f"{server.url}/v1/spaces/AAA/messages?key=k", {"text": "hi", "rows": 1}) is None
    assert server.heard[0][1] == {"text": "hi"}
