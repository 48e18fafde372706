"""What live counts cost: in a run, in the wait for 200 candidates, and for each event.

Two models learn the same generated news feed, one with `counters.live` and one without. The live server has
taken clicks before it is timed, so its counts are in force.
"""

import argparse
import asyncio
import itertools
import json
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from typing import Any

import numpy as np
import pandas as pd
import psutil
import requests

from benchmarks.measure import measure
from benchmarks.server import CANDIDATES, Case, rest_client, take_turns
from benchmarks.server_process import Server, serving

COMMAND = [sys.executable, "-m", "clickrank_app"]
EVENTS_IN_A_CALL, PAGE = 500, 10
NAMES = ("live", "plain")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small log, and one turn for each case")
    quick = parser.parse_args().quick
    with tempfile.TemporaryDirectory() as folder:
        size = "--rows", "20000" if quick else "200000", "--days", "5", "--period", "day"
        measure(
            [*COMMAND, "synth", "--profile", "feed", *size, "--format", "parquet", "--out", f"{folder}/log"]
        )
        measure([*COMMAND, "init", f"{folder}/log", "--out", f"{folder}/config.yaml"])
        run = [*COMMAND, "run", f"{folder}/config.yaml"]
        seconds = {
            name: measure(
                [*run, f"--workdir={folder}/{name}", f"--set=counters.live={name == 'live'}"]
            ).seconds
            for name in NAMES
        }
        result = {"run_seconds": seconds, "run_live_over_plain": round(seconds["live"] / seconds["plain"], 3)}
        rows = pd.read_parquet(f"{folder}/log").dropna()[::-1]
        print(json.dumps(result | asyncio.run(served(folder, rows, 1 if quick else 8)), indent=2))


async def served(folder: str, rows: pd.DataFrame, turns: int) -> dict[str, Any]:
    items = rows.drop_duplicates("item_id")[["item_id", "topic"]][:CANDIDATES].to_dict("records")
    users = rows.drop_duplicates("user_id")[["user_id", "country", "device"]][:200].to_dict("records")
    async with AsyncExitStack() as stack:
        servers = {
            name: stack.enter_context(serving(f"--workdir={folder}/{name}", "--port=0")) for name in NAMES
        }
        http = stack.enter_context(requests.Session())
        http.trust_env = False
        result = {"seconds_from_click_to_score": _lag(http, servers["live"], users[0], items[:PAGE])}
        result |= _events(http, servers["live"], users, items[:PAGE], 500 * turns)
        for case, more in {"top_10": {"top_k": PAGE}, "all_returned": {}}.items():
            bodies = [json.dumps({"context": user, "instances": items} | more).encode() for user in users]
            cases: dict[str, Case] = {n: ([await rest_client(servers[n], stack)], bodies) for n in NAMES}
            waits = await take_turns(cases, turns)
            ratios = {
                key: round(waits["live"][key] / waits["plain"][key], 3) for key in ("p50_ms", "mean_ms")
            }
            result[f"wait_{case}"] = waits | {"live_over_plain": ratios}
    return result


def _post(http: requests.Session, server: Server, method: str, body: dict[str, Any]) -> Any:
    answer = http.post(f"{server.rest}:{method}", json=body, timeout=60)
    answer.raise_for_status()
    return answer.json()


def _lag(http: requests.Session, server: Server, user: dict[str, Any], items: list[dict[str, Any]]) -> Any:
    """The worst case: clicks at the start of a minute. The probe is a retry, which is not counted again."""
    time.sleep(-time.time() % 60)
    body = {"request_id": "probe", "context": user, "instances": items}
    before, started = _post(http, server, "predict", body)["predictions"], time.time()
    _post(http, server, "feedback", {"events": [{"request_id": "probe"} | item for item in items[:3]]})
    while np.allclose(_post(http, server, "predict", body)["predictions"], before, rtol=0.01):
        if time.time() - started > 300:
            raise SystemExit("The clicks changed no score.")
        time.sleep(0.25)
    return round(time.time() - started, 1)


def _events(
    http: requests.Session, server: Server, users: list[Any], items: list[dict[str, Any]], pages: int
) -> dict[str, Any]:
    """By the server's own CPU time, until it has counted them: a `shown` for each row, and a click a page."""
    events = []
    for page, user in zip(range(pages), itertools.cycle(users)):
        _post(http, server, "predict", {"request_id": page, "context": user, "instances": items})
        events += [{"request_id": page, "item_id": item["item_id"], "label": "shown"} for item in items]
        events.append({"request_id": page, "item_id": items[page % len(items)]["item_id"]})
    metrics, process = server.rest.partition("/v1/")[0] + "/metrics", psutil.Process(server.process.pid)
    http.get(metrics, timeout=60)
    before = sum(process.cpu_times()[:2])
    for at in range(0, len(events), EVENTS_IN_A_CALL):
        _post(http, server, "feedback", {"events": events[at : at + EVENTS_IN_A_CALL]})
    if f'{{outcome="counted"}} {len(events) + 3}.0' not in http.get(metrics, timeout=60).text:
        raise SystemExit("Not every event was counted.")
    return {"events_per_cpu_second": round(len(events) / (sum(process.cpu_times()[:2]) - before))}


if __name__ == "__main__":
    main()
