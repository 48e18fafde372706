"""Served quality by `init` and `backtest`: beside two baselines, and with each part left out.

The feed is `synth`'s, unless --feed names others. KuaiRand is used if CLICKRANK_TEST_DATA holds it.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.measure import measure
from benchmarks.served_baselines import served_baselines
from clickrank.config import load_config

COMMAND = [sys.executable, "-m", "clickrank_app"]
LEFT_OUT = {
    "no live counts": ["counters.live=false"],
    "new ids not marked": ["counters.mark_new=false"],
    "only the time since first seen": ["counters.half_lives=[]"],
    "no counters": ["counters.enabled=false"],
    "no counters, newest period only evaluates": ["counters.enabled=false", "window.learn_newest=false"],
    "holdout is the tail": ["window.holdout=tail"],
}
PARTS = ["daily", "hourly", "ablation", "run", "live_cost", "kuairand", "labels"]
_KUAIRAND_OUTCOMES = ["long_view", "is_like", "is_profile_enter", "play_time_ms"]


def backtest(config: Path, periods: int, sets: list[str]) -> dict[str, Any]:
    options = [f"--periods={periods}", "--json", *(f"--set={item}" for item in sets)]
    measured = measure([*COMMAND, "backtest", str(config), *options])
    result = json.loads(measured.stdout)
    runs = [result["start"], *result["periods"]]
    return {
        **result["metrics"],
        "released": f"{sum(run['status'] == 'released' for run in runs)} of {len(runs)}",
        "new": {name: found["new"] for name, found in result.get("tokens", {}).items() if "new" in found},
        "without_live": result.get("without_live"),
        "labels": result.get("labels"),
        "seconds": measured.seconds,
    }


def hourly_run(config: Path, last_day: str) -> float:
    """The seconds of a whole `run` that adds one hour to a week of them: the median of three."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMMAND, "run", str(config), f"--workdir={folder}", "--set=window.period=1h"]
        return statistics.median(
            [measure([*command, f"--as-of={last_day}T{hour}"]).seconds for hour in range(12, 16)][1:]
        )


def live_cost(config: Path) -> float:
    """The time of a first run with live counts, over that of one without."""
    seconds = []
    for live in ("true", "false"):
        with tempfile.TemporaryDirectory() as folder:
            options = [f"--workdir={folder}", f"--set=counters.live={live}"]
            seconds.append(measure([*COMMAND, "run", str(config), *options]).seconds)
    return seconds[0] / seconds[1]


def one_log(logs: Path, label: str, folder: Path, days: int, parts: list[str]) -> dict[str, Any]:
    config, found = folder / f"{logs.name}.yaml", dict[str, Any]()
    measure([*COMMAND, "init", str(logs), f"--label={label}", f"--out={config}"])
    for part, periods, sets in (("daily", days, []), ("hourly", 24 * days, ["window.period=1h"])):
        if part in parts:
            baselines = served_baselines(load_config(str(config), sets=sets), periods)
            found[part] = {"clickrank": backtest(config, periods, sets), **baselines}
    if "ablation" in parts:
        found["ablation"] = {name: backtest(config, days, sets) for name, sets in LEFT_OUT.items()}
    if "live_cost" in parts:
        found["live_cost"] = live_cost(config)
    if "run" in parts:
        found["hourly_run_seconds"] = hourly_run(config, max(path.name for path in logs.iterdir())[:10])
    return found


def write_kuairand(samples: Path, folder: Path, further_labels: tuple[str, ...] = ()) -> Path:
    """A folder with a file for each day, less the columns that are only known afterwards."""
    (logs := folder / "kuairand").mkdir(parents=True)
    outcomes = [name for name in _KUAIRAND_OUTCOMES if name not in further_labels]
    for day, rows in (
        pd.read_parquet(samples / "kuairand_14_days.parquet").drop(columns=outcomes).groupby("date")
    ):
        rows.to_parquet(logs / f"{day}.parquet", index=False)
    return logs


def three_labels(samples: Path, folder: Path, days: int) -> dict[str, Any]:
    further, config = ("long_view", "is_like"), folder / "config.yaml"
    labels = [f"--label={name}" for name in ("is_click", *further)]
    measure([*COMMAND, "init", str(write_kuairand(samples, folder, further)), *labels, f"--out={config}"])
    return backtest(config, days, [])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.served", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one day of a small feed, daily only")
    parser.add_argument(
        "--feed", action="append", type=Path, help="a folder of dated days with the label `click`"
    )
    parser.add_argument("--only", action="append", choices=PARTS)
    given, found = parser.parse_args(), {}
    days, parts = (1, ["daily"]) if given.quick else (4, given.only or PARTS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if not given.feed:
            size = ["--rows=5000", "--days=4"] if given.quick else ["--rows=40000", "--days=14"]
            measure([*COMMAND, "synth", "--profile=feed", "--period=day", *size, f"--out={folder / 'feed'}"])
        for logs in given.feed or [folder / "feed"]:
            found[logs.name] = one_log(logs, "click", folder, days, parts)
        if samples := os.environ.get("CLICKRANK_TEST_DATA"):
            if "kuairand" in parts:
                found["kuairand"] = one_log(
                    write_kuairand(Path(samples), folder), "is_click", folder, days, ["daily"]
                )
            if "labels" in parts:
                found["kuairand_labels"] = three_labels(Path(samples), folder / "labels", days)
    print(json.dumps(found, indent=2))


if __name__ == "__main__":
    main()
