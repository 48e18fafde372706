"""One timed run of clickrank's pipeline or of the stock one, each in a new work folder."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import measure
from benchmarks.stock.settings import Settings
from clickrank.errors import EXIT_HELD
from clickrank.runs.lifecycle import summaries
from clickrank.storage.workdir import Workdir

Run = dict[str, Any]
"""At least `rows` (train and eval), `seconds`, `steps`, `peak_gb` and `auc`."""


def run_clickrank(log: Path) -> Run:
    """Its `settings` make the stock pipeline fit the same network for the same steps."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "clickrank_app", "run", "--data", str(log), "--workdir", folder]
        # The gate may hold the model of a tiny log, after all the work that is timed here.
        measured = measure([*command, "--json"], exit_codes=(0, EXIT_HELD))
        [summary] = summaries(Workdir(folder))
    if summary.training is None or summary.evaluation is None:
        raise SystemExit(f"The run on {log} stopped before its evaluation: {' '.join(summary.reasons)}")
    sections = {name: summary.config[name] for name in ("features", "model", "training")}
    settings = Settings(batch_size=summary.training.batch_size, steps=summary.training.steps, **sections)
    return {
        "status": summary.status,
        "rows": {split: summary.rows[split] for split in ("train", "eval")},
        "seconds": measured.seconds,
        "steps": json.loads(measured.stdout)["steps"],
        "peak_gb": measured.peak_gb,
        "auc": summary.metrics["auc"],
        "table_rows": sum(table.rows for table in summary.tables),
        "settings": settings.model_dump(mode="json", exclude_defaults=True),
    }


def run_stock(log: Path, settings: dict[str, Any], workers: int) -> Run:
    """Its `seconds` leave out the conversion of the log, and the start and end of the interpreter."""
    with tempfile.TemporaryDirectory() as folder:
        settings_file = Path(folder, "settings.json")
        settings_file.write_text(json.dumps(settings))
        options = {
            "data": log,
            "workdir": Path(folder, "work"),
            "workers": workers,
            "settings": settings_file,
        }
        arguments = [f"--{name}={value}" for name, value in options.items()]
        measured = measure([sys.executable, "-m", "benchmarks.stock", *arguments])
    return json.loads(measured.stdout) | {"peak_gb": measured.peak_gb}
