"""The skew metrics, and the alert rules that read them."""

import math
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from clickrank.config import Config
from clickrank.judging.skew.profile import TrainingFigures, profile_rows
from clickrank_app.server import skew_monitor
from clickrank_app.server.age_metrics import AgeMetrics
from tests.clickrank_app.server.fakes import PREDICT, FakeScorer, fake_server

RULES = Path(__file__).parents[3] / "examples" / "prometheus_alerts.yaml"
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on PATH")


@pytest.fixture
def server():
    rows, known = pa.table({"site": ["a", "b", "a", "z", None] * 4}), {"site": pa.array(["a", "b"])}
    profile = profile_rows(rows, np.array([0.02, 0.02, 0.02, 0.6] * 5), ["site"], known)
    with fake_server(scorer=FakeScorer(figures=TrainingFigures(profile, known))) as server:
        yield server


def send(server, *sites, **body):
    server.http.post(PREDICT, json={"inputs": {"site": sites, "price": [256] * len(sites)}, **body})
    return server.http.get("/metrics").text


def test_the_shares_stand_beside_those_of_training(server):
    send(server, "a", "A", "B", "C", None, "cut", top_k=5)
    shares = ["missing_share", "training_missing_share", "unknown_share", "training_unknown_share"]
    assert [server.metric(f"clickrank_{name}", column="site") for name in shares] == [0.2, 0.2, 0.75, 0.25]
    assert server.metric("clickrank_missing_share", column="tags") == 1
    assert math.isnan(server.metric("clickrank_unknown_share", column="price"))
    for name, expected in (("score_share", [0, 1, 1]), ("training_score_share", [0.75, 0.75, 1])):
        found = [server.metric(f"clickrank_{name}", role="live", le=le) for le in ("0.2", "0.3", "+Inf")]
        assert found == pytest.approx(expected)
    assert server.metric("clickrank_mean_score", role="live") == 0.25
    assert server.metric("clickrank_training_mean_score", role="live") == pytest.approx(0.165)


def test_the_shares_forget_old_requests_and_old_versions(server, monkeypatch):
    monkeypatch.setattr(skew_monitor, "_WINDOW_REQUESTS", 2)
    seen = []
    for site in "aAA":
        send(server, site)
        seen.append(server.metric("clickrank_unknown_share", column="site"))
    assert seen == [0, 0.5, 1]
    server.service.swap(server.scorer.model(2))
    assert math.isnan(server.metric("clickrank_unknown_share", column="site"))


def test_every_metric_of_the_rules_is_served(server):
    AgeMetrics(Config(), server.service.metrics.registry)  # A follower adds these.
    text = send(server, "a")
    names = set(re.findall(r"clickrank_\w+", RULES.read_text()))
    assert len(names) > 8 and [name for name in names if not re.search(rf"^{name}\b", text, re.M)] == []


@needs_promtool
def test_promtool_accepts_the_rules_and_they_fire_when_they_should():
    for arguments in (
        ["check", "rules", RULES],
        ["test", "rules", Path(__file__).with_name("alert_cases.yaml")],
    ):
        done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
