"""The whole pipeline against stock TFX, on the same rows, split, network, batch and steps.

With neither --data nor --rows: a million generated rows, and the Kaggle sample if CLICKRANK_TEST_DATA is set.
"""

import argparse
import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from benchmarks.bare_arrow import bare_arrow
from benchmarks.measure import keep, result_file
from benchmarks.ratios import NOISE_SECONDS, STAGES, beyond_start_up, ratios
from benchmarks.runs import Run, run_clickrank, run_stock
from benchmarks.stock.settings import Settings
from clickrank_app.synth import write_logs

KAGGLE_SAMPLE = "criteo_kaggle_137k.tsv.gz"
TINY_ROWS = 3_500
"""A step's time on this many of the log's first rows counts as its start-up."""


def compare(log: Path, scratch: Path, stock_workers: list[int], reuse: bool) -> dict[str, Any]:
    name = f"pipeline-{log.name.split('.')[0]}"
    tiny = scratch / "tiny.tsv"
    with pa.input_stream(log) as stream:
        lines = stream.read(TINY_ROWS * 1024).splitlines(keepends=True)
    tiny.write_bytes(b"".join(lines[:TINY_ROWS]))

    # The tiny log goes first, which also brings the libraries into the page cache.
    ours_tiny = keep(f"{name}/clickrank-tiny", run_clickrank(tiny))
    ours = keep(f"{name}/clickrank", run_clickrank(log))
    result = {"clickrank": ours, "clickrank_tiny": ours_tiny}
    result["bare_arrow"] = keep(f"{name}/bare-arrow", _against_arrow(log, ours, ours_tiny))
    if stock_workers:
        runs = [_stock(f"{name}/stock-{count}", log, ours, count, reuse) for count in stock_workers]
        best = min(runs, key=lambda run: run["seconds"])
        best_tiny = _stock(f"{name}/stock-{best['workers']}-tiny", tiny, ours_tiny, best["workers"], reuse)
        result |= {"stock": runs, "stock_tiny": best_tiny, "ratios": ratios(ours, ours_tiny, best, best_tiny)}
    return keep(name, result)


def _stock(name: str, log: Path, ours: Run, workers: int, reuse: bool) -> Run:
    with log.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(Settings(**ours["settings"]).model_dump_json().encode())
    inputs = digest.hexdigest()
    if reuse and result_file(name).exists():
        saved = json.loads(result_file(name).read_text())
        if saved["inputs"] == inputs:
            return saved | {"reused": True}
    return keep(name, run_stock(log, ours["settings"], workers) | {"inputs": inputs})


def _against_arrow(log: Path, ours: Run, ours_tiny: Run) -> dict[str, float | None]:
    arrow = bare_arrow(log, Settings(**ours["settings"]).features.categorical.min_count)
    rows = sum(ours["rows"].values()) - sum(ours_tiny["rows"].values())
    seconds = beyond_start_up(ours, ours_tiny, STAGES["ExampleGen and Transform"][0])
    rate = rows / seconds if seconds > NOISE_SECONDS else None
    share = rate / arrow["rows_per_second"] if rate else None
    return {
        **arrow,
        "clickrank_rows_per_second": rate,
        "share_of_one_core": share,
        "share_of_all_cores": share / len(os.sched_getaffinity(0)) if share else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pipeline", description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", type=Path, help="a log in Criteo's layout, plain or gzipped")
    source.add_argument("--rows", type=int, help="this many generated rows")
    source.add_argument("--quick", action="store_true", help="20,000 generated rows, and one stock worker")
    stock = parser.add_mutually_exclusive_group()
    stock.add_argument("--stock-workers", type=int, choices=(1, 2), help="by default, the faster of the two")
    stock.add_argument("--no-stock", action="store_true", help="measure clickrank alone")
    parser.add_argument(
        "--reuse-stock", action="store_true", help="keep stock's saved runs on the same inputs"
    )
    arguments = parser.parse_args()
    choices = [arguments.stock_workers] if arguments.stock_workers else [1] if arguments.quick else [1, 2]

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        results = {
            log.name: compare(log, scratch, [] if arguments.no_stock else choices, arguments.reuse_stock)
            for log in _logs(arguments, scratch)
        }
    print(json.dumps(results, indent=2))


def _logs(arguments: argparse.Namespace, scratch: Path) -> list[Path]:
    if arguments.data:
        return [arguments.data.resolve()]
    rows = arguments.rows or (20_000 if arguments.quick else 1_000_000)
    generated = scratch / f"generated_{rows}.tsv"
    write_logs(str(generated), rows)
    real = os.environ.get("CLICKRANK_TEST_DATA")
    if real and not arguments.rows and not arguments.quick:
        return [Path(real, KAGGLE_SAMPLE).resolve(), generated]
    return [generated]


if __name__ == "__main__":
    main()
