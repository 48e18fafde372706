"""Uses clickrank as a user does, through commands and documented names, so that it suits every release.

Run as a script with an earlier release on PYTHONPATH, it makes that release's work folders in the current
folder. All of it happens in one process, since TensorFlow and TFX take longer to load than a tiny run takes.
"""

import contextlib
import http.server
import io
import json
import runpy
import shutil
import sys
import threading
from pathlib import Path

SCHEMA = """
click_rate: 0.3
planted: {auc: 0.9, crosses: 0, new_tokens: 0, drift: 0}
columns:
  click: {kind: label}
  price: {kind: dense}
  site: {kind: categorical, cardinality: 12}
  ad: {kind: categorical, cardinality: 30}
  tags: {kind: multi_hot, cardinality: 8, separator: "|"}
"""
SMALL = ("model.embedding_dim=4", "model.bottom_mlp=[4]", "model.top_mlp=[8, 1]")
# By project: its log, and the options of its `init`.
PROJECTS = {
    "static": ("logs", []),
    "dynamic": ("logs", ["--preset", "dynamic"]),
    "single": ("logs/day_0.csv", []),
}
NEW_DAY = Path("coming/day_4.csv")
PASSWORD = "T0-B0-only-its-owner-knows"
COUNTED = ("window.learn_newest=true", "counters.enabled=true", "counters.columns=[ad]")


@contextlib.contextmanager
def webhook(port=0):
    """Yields a server's address, and the list of what it hears."""
    heard = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{PASSWORD}", heard
        server.shutdown()


def command(*arguments):
    """What the command prints with --json."""
    before, sys.argv = sys.argv, ["clickrank", *map(str, arguments), "--json"]
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_module("clickrank_app", run_name="__main__")
    except SystemExit as ended:
        assert not ended.code, f"clickrank {arguments} ended with {ended.code}"
    finally:
        sys.argv = before
    return json.loads(printed.getvalue())


def run_pipeline(project):
    from clickrank.config import load_config
    from pipeline.local import run

    return run(load_config(f"{project}.yaml"))


def write_outputs(project):
    """Each command that writes one file, as a script would repeat it after an upgrade."""
    command("inspect", "logs/day_0.csv", "--out", "profile.json")
    command("synth", "--rows", 50, "--profile", "profile.json", "--out", "generated.csv")
    command("report", "--workdir", project, "--out", "report.html")
    command("compile", f"{project}.yaml", "--out", "pipeline.yaml")


def _release(project):
    summary = run_pipeline(project)
    assert summary.status == "released", summary.reasons
    command("score", NEW_DAY, "--workdir", project, "--out", f"{project}-{summary.version}.csv")


def _make_folders(address, has_counters):
    Path("webhook.txt").write_text(address)
    Path("schema.yaml").write_text(SCHEMA)
    command(
        "synth", "--rows", 4000, "--days", 5, "--profile", "schema.yaml", "--format", "csv", "--out", "coming"
    )
    Path("logs").mkdir()
    for day in range(3):
        shutil.move(f"coming/day_{day}.csv", "logs")
    for project, (log, options) in PROJECTS.items():
        own = [f"workdir={project}", f"release.webhook={address}"]
        own += COUNTED * (has_counters and project != "single")
        sets = [f"--set={item}" for item in (*SMALL, *own)]
        command("init", log, "--label", "click", "--out", f"{project}.yaml", *options, *sets)
        _release(project)
    shutil.move("coming/day_3.csv", "logs")
    _release("static")
    _release("dynamic")
    command("rollback", "--workdir", "static", "--reason", "bids too high")
    if has_counters:
        command("quarantine", "day_3", "--workdir", "dynamic", "--reason", "bots")
    write_outputs("static")
    listed = {project: command("releases", "--workdir", project) for project in PROJECTS}
    Path("releases.json").write_text(json.dumps(listed))


if __name__ == "__main__":
    import clickrank

    assert Path(clickrank.__file__).is_relative_to(sys.argv[1]), f"{clickrank.__file__} is not the release's"
    with webhook() as (address, _):
        _make_folders(address, has_counters=not clickrank.__version__.startswith("1.0"))
