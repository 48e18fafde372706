"""The presets' AUC, log loss and calibration through `clickrank run`, beside two baselines.

The real samples are in the folder that CLICKRANK_TEST_DATA names. Without it only generated rows are used.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.baselines import run_baselines
from benchmarks.measure import keep, measure
from clickrank.config import load_config
from clickrank.errors import EXIT_HELD
from clickrank_app.synth import write_logs

COMMAND = [sys.executable, "-m", "clickrank_app"]
METRICS = ("auc", "log_loss", "calibration")
OTHER_PRESETS = ("dlrm", "dcn", "ftrl")


def run(log: Path, *arguments: str) -> dict[str, Any]:
    """In a new work folder, so that the gate has no live model to compare with."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMMAND, "run", *arguments, "--data", str(log), "--workdir", folder, "--json"]
        result = json.loads(measure(command, exit_codes=(0, EXIT_HELD)).stdout)
    return {"status": result["status"], "train_rows": result["rows"]["train"]} | {
        name: result["metrics"][name] for name in METRICS
    }


def compare(log: Path, config: str | None = None, seeds: int = 1) -> dict[str, Any]:
    runs = [run(log, *filter(None, [config]), "--set", f"training.seed={seed}") for seed in range(seeds)]
    default = {name: statistics.mean(found[name] for found in runs) for name in METRICS}
    baselines = run_baselines(log, load_config(config).data, runs[0]["train_rows"])
    return keep(f"quality/{log.name.partition('.')[0]}", {"dcn_v2": default | {"runs": runs}, **baselines})


def on_real_logs(samples: Path, scratch: Path) -> dict[str, Any]:
    kaggle, avazu = samples / "criteo_kaggle_137k.tsv.gz", samples / "avazu_10k.csv.gz"
    avazu_config = str(scratch / "avazu.yaml")
    measure([*COMMAND, "init", str(avazu), "--out", avazu_config, "--label", "click"])
    return {
        "kaggle": compare(kaggle, seeds=3) | {name: run(kaggle, "--preset", name) for name in OTHER_PRESETS},
        "avazu": compare(avazu, avazu_config),
        "terabyte": compare(samples / "criteo_terabyte_10k.tsv.gz"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20,000 generated rows alone")
    quick, samples = parser.parse_args().quick, os.environ.get("CLICKRANK_TEST_DATA")
    results: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder:
        if samples and not quick:
            results |= on_real_logs(Path(samples).resolve(), Path(folder))
        rows = 20_000 if quick else 1_000_000
        log = Path(folder, f"generated_{rows}.tsv")
        best_auc = write_logs(str(log), rows).best_auc
        results["generated"] = {"rows": rows, "best_possible_auc": best_auc} | compare(log)
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
