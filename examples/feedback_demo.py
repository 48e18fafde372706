"""Clicks the item that a model ranks last, and shows it rise: feedback_demo.py WORKDIR.

The server follows the requests' own clock, so a quarter of an hour passes in a moment.
"""

import json
import subprocess
import sys
from datetime import timedelta
from statistics import mean

import requests

from clickrank.config import load_config
from clickrank.logs import reader

CANDIDATES, VISITS, STEPS = 10, 25, 8

workdir = sys.argv[1]
data = load_config(workdir=workdir, remembered=True).data
*_, newest = reader.read_log(reader.find_files(data.path)[-1], data)
rows = newest.rows.to_pandas().dropna()[::-1]
items = rows.drop_duplicates("item_id")[:CANDIDATES][["item_id", "topic"]].to_dict("records")
users = rows.drop_duplicates("user_id")[: VISITS * STEPS][["user_id", "country", "device"]].to_dict("records")

options = f"--workdir={workdir}", "--clock=requests", "--port=0", "--grpc-port=0", "--json"
command = [sys.executable, "-m", "clickrank_app", "serve", *options]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, requests.Session() as http:
    http.trust_env = False
    try:
        ready = ""
        while not ready.endswith("}\n"):
            ready += next(server.stdout)
        url, clicked = json.loads(ready)["rest"], None
        for step in range(STEPS):
            now, scores, ranks = rows["time"].max() + timedelta(minutes=2 * step + 2), [], []
            for user in users[step::STEPS]:
                body = {"context": user | {"time": now.isoformat()}, "instances": items, "top_k": CANDIDATES}
                answer = http.post(f"{url}:predict", json=body, timeout=60).json()
                clicked = answer["indices"][-1] if clicked is None else clicked
                rank, item = answer["indices"].index(clicked), items[clicked]["item_id"]
                scores.append(answer["predictions"][rank])
                ranks.append(rank + 1)
                events = [{"request_id": answer["request_id"], "item_id": item}]
                http.post(f"{url}:feedback", json={"events": events}, timeout=60).raise_for_status()
            print(f"{now:%H:%M}  after {step * VISITS:3} clicks, {item} ", end="")
            print(f"scores {mean(scores):.3f} and ranks {mean(ranks):.1f} of {CANDIDATES}, on average")
    finally:
        server.terminate()
