"""A whole run against Vowpal Wabbit and LightGBM, each from the raw log to its AUC, and ten times the rows.

Each peer's one setting is chosen on the smaller log's training rows. That search is not timed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import keep, measure
from benchmarks.runs import run_clickrank
from clickrank_app.synth import write_logs

GROWTH = 10
CHOICES = {"vowpal_wabbit": (0.05, 0.1, 0.2, 0.5), "lightgbm": (100, 200)}
"""Learning rates, and numbers of trees."""


def run_peer(peer: str, log: Path, train: int, stop: int, setting: float) -> dict[str, float]:
    measured = measure(
        [sys.executable, "-m", "benchmarks.peer_jobs", peer, *map(str, (log, train, stop, setting))]
    )
    found = {name: value for line in measured.stdout.splitlines() for name, value in json.loads(line).items()}
    return found | {"setting": setting, "seconds": measured.seconds, "peak_gb": measured.peak_gb}


def compare(rows: int, peers: list[str], settings: dict[str, float]) -> dict[str, Any]:
    """Adds to `settings` those of the peers that have none yet."""
    with tempfile.TemporaryDirectory() as folder:
        write_logs(str(log := Path(folder, "generated.tsv")), rows)
        found: dict[str, Any] = {"clickrank": (ours := run_clickrank(log))}
        train = ours["rows"]["train"]
        for peer in peers:
            if peer not in settings:
                trials = [run_peer(peer, log, train * 5 // 6, train, choice) for choice in CHOICES[peer]]
                settings[peer] = max(trials, key=lambda trial: trial["auc"])["setting"]
            found[peer] = run_peer(peer, log, train, rows, settings[peer])
            found[peer]["clickrank_takes"] = round(ours["seconds"] / found[peer]["seconds"], 2)
    return keep(f"peers/{rows}", found)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="10,000 rows and 100,000")
    rows, settings = 10_000 if parser.parse_args().quick else 1_000_000, dict[str, float]()
    small, large = compare(rows, list(CHOICES), settings), compare(GROWTH * rows, ["vowpal_wabbit"], settings)
    growth = {
        name: round(large["clickrank"][name] / small["clickrank"][name], 2)
        for name in ("seconds", "peak_gb", "table_rows")
    }
    print(json.dumps({"small": small, "large": large, "growth": growth}, indent=2))


if __name__ == "__main__":
    main()
