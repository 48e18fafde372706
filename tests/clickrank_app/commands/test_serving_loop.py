"""Round the loop with the real commands: train, serve, log, join, retrain, and see skew."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.server_process import serving
from clickrank.logs import request_log
from tests.clickrank_app.server.fakes import wait_until
from tests.command import clickrank, clickrank_json

CONFIG = """
format_version: 2
workdir: work
data:
  path: logs
  columns:
    - {name: click, kind: label}
    - {name: request, kind: group}
    - {name: shown_at, kind: time}
    - {name: user, kind: categorical}
    - {name: item, kind: categorical}
    - {name: price, kind: dense}
    - {name: tags, kind: multi_hot, separator: "|", max_length: 2}
window: {learn_newest: true}
model: {embedding_dim: 4, bottom_mlp: [4], top_mlp: [8, 1]}
"""
CANDIDATES, REQUESTS = 10, 400


def traffic(seed, requests=REQUESTS):
    random, rows = np.random.default_rng(seed), requests * CANDIDATES
    user = np.repeat(random.integers(0, 50, requests), CANDIDATES)
    item = np.concatenate([random.choice(30, CANDIDATES, replace=False) for _ in range(requests)])
    price = random.lognormal(2, 0.7, rows).round(2)
    logits = np.where(item % 2, 1, -1) + user % 2 - np.log(price) / 2
    return pd.DataFrame(
        {
            "click": (random.random(rows) < 1 / (1 + np.exp(-logits))).astype(int),
            "request": [f"{seed}-{row // CANDIDATES}" for row in range(rows)],
            "user": user,
            "item": [f"sku{number}" for number in item],
            "price": price,
            "tags": random.choice(["a", "a|b", "c"], rows),
        }
    )


def send(server, rows):
    """One request for each group of rows, with the user's number as its context. Gives the answers."""
    records = rows.assign(tags=rows["tags"].str.split("|")).to_dict("records")
    answers = []
    with httpx.Client(trust_env=False, timeout=60) as http:
        for at in range(0, len(records), CANDIDATES):
            group = records[at : at + CANDIDATES]
            body = {
                "request_id": group[0]["request"],
                "context": {"user": group[0]["user"]},
                "instances": [{name: row[name] for name in ("item", "price", "tags")} for row in group],
                "top_k": CANDIDATES,
            }
            answers.append(http.post(f"{server.rest}:predict", json=body).raise_for_status().json())
    return answers


def test_round_the_loop(tmp_path):
    config, logs, requests = tmp_path / "config.yaml", tmp_path / "logs", tmp_path / "requests"
    work = f"--workdir={tmp_path / 'work'}"
    config.write_text(CONFIG)
    logs.mkdir()
    if (to_midnight := -time.time() % 86_400) < 120:  # The traffic must fall within one day.
        time.sleep(to_midnight)
    today = datetime.now(UTC).date()
    for back in (1, 2):
        day = today - timedelta(back)
        seconds = np.repeat(np.arange(REQUESTS) * (86_400 // REQUESTS), CANDIDATES)
        rows = traffic(back).assign(shown_at=pd.Timestamp(day) + pd.to_timedelta(seconds, "s"))
        rows.to_csv(logs / f"{day}.csv", index=False)
    assert clickrank_json("run", config)["version"] == 1

    def logged():
        return request_log.newest_rows(request_log.newest_files(str(requests)), 100_000).to_pandas()

    def serve_and_log(rows):
        before, answers = len(logged()), send(server, rows)
        wait_until(lambda: len(logged()) == before + len(rows))
        return answers

    quick = "--set=serving.poll_seconds=0.1", "--set=serving.request_log.flush_seconds=0.3"
    with serving(work, "--port=0", f"--request-log={requests}", "--second=previous", *quick) as server:
        rows = traffic(3)
        answers = serve_and_log(rows)
        firsts = [CANDIDATES * at + answer["indices"][0] for at, answer in enumerate(answers)]
        assert rows["click"][firsts].mean() > 1.3 * rows["click"].mean()
        status = clickrank_json("status", work)
        assert (status["skewed"], status["requests"]["requests"]) == ([], REQUESTS)

        def join_clicks(rows):
            shown = logged().rename(columns={"_request_id": "request"})[["request", "item", "_time"]]
            clicks = rows[rows["click"] == 1].merge(shown).rename(columns={"_time": "clicked_at"})
            clicks = clicks[["request", "item", "clicked_at"]]
            late = clicks[:2].assign(clicked_at=clicks["clicked_at"][:2] + timedelta(seconds=5))
            events = pd.concat([clicks, clicks[:3], late, clicks[:1].assign(request="other")])
            events.to_json(tmp_path / "clicks.jsonl", orient="records", lines=True)
            options = (
                f"--clicks={tmp_path / 'clicks.jsonl'}",
                f"--out={logs}",
                f"--until={today + timedelta(2)}",
            )
            return clickrank_json("join", work, "--set=window.label_delay=1s", *options)

        joined = join_clicks(rows)
        counts = [joined[name] for name in ("matched", "repeated", "late", "unmatched")]
        assert counts == [rows["click"].sum(), 3, 2, 1]
        assert pd.read_parquet(logs / f"{today}.parquet")["click"].tolist() == rows["click"].tolist()

        result = clickrank_json("run", config, f"--as-of={today}")
        assert (result["version"], result["trained_through"]) == (2, str(today))
        wait_until(lambda: send(server, traffic(4, 1))[0]["model_version"] == 2)
        wait_until(lambda: (logged()["_version"] == 2).any())

        broken = traffic(5, 60)
        serve_and_log(broken.assign(price=(broken["price"] * 100).round(), item=broken["item"].str.upper()))
        metrics = httpx.get(server.rest.replace("v1/models/clickrank", "metrics"), trust_env=False).text
    shares = dict(line.rsplit(" ", 1) for line in metrics.splitlines() if '{column="item"}' in line)
    assert float(shares['clickrank_unknown_share{column="item"}']) > 0.9
    assert float(shares['clickrank_training_unknown_share{column="item"}']) == 0

    shown = clickrank("status", work, expect=3).stdout
    assert f"{today}, 0 minutes ago" in shown and f"{today} by version 1: AUC 0." in shown
    alerts = [line for line in shown.splitlines() if "needs you" in line]
    assert [line.split("'")[1] for line in alerts] == ["item", "price"]
    assert "spelt like 'SKU" in alerts[0] and "far outside" in alerts[1]
    page = Path(clickrank_json("report", work)["report"]).read_text()
    assert "Column &#39;price&#39; differs" in page and "Version 1 as a shadow of version 2" in page
