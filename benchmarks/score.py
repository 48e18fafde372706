"""`clickrank score`: rows a second beyond start-up, and memory at ten times the rows."""

import argparse
import itertools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import Measurement, measure
from clickrank.logs.reader.stream import ByteStream, compression_of

CLICKRANK = [sys.executable, "-m", "clickrank_app"]
TRAINING_ROWS = 60_000


def _repeat(log: Path, out: Path, rows: int) -> Path:
    """A log of this many rows, from the first lines of one that has no header."""
    with log.open("rb") as file:
        compression = compression_of(file.peek(4))
        lines = ByteStream(file, compression).read(64 << 20).splitlines(keepends=True)[:-1]
    with out.open("wb") as file:
        file.writelines(itertools.islice(itertools.cycle(lines), rows))
    return out


def _score(log: Path, workdir: Path, folder: Path, rows: int) -> Measurement:
    path = _repeat(log, folder / "rows.tsv", rows)
    options = [f"--workdir={workdir}", f"--out={folder / 'scores.csv'}", "--json"]
    measured = measure([*CLICKRANK, "score", str(path), *options])
    if (scored := json.loads(measured.stdout)["rows"]) != rows:
        raise SystemExit(f"{scored:,} of {rows:,} rows were scored. Give a clean log with no header.")
    return measured


def benchmark(workdir: Path | None, log: Path | None, rows: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if log is None:
            log = folder / "generated.tsv"
            measure([*CLICKRANK, "synth", f"--rows={TRAINING_ROWS}", f"--out={log}"])
        if workdir is None:
            workdir = folder / "work"
            measure([*CLICKRANK, "run", f"--data={log}", f"--workdir={workdir}"])
        start_up = _score(log, workdir, folder, 1).seconds
        runs = {size: _score(log, workdir, folder, size) for size in (rows, 10 * rows)}
    return {
        "start_up_seconds": round(start_up, 1),
        "rows_per_second": round(10 * rows / (runs[10 * rows].seconds - start_up)),
        "memory_ratio": round(runs[10 * rows].peak_gb / runs[rows].peak_gb, 2),
        "runs": [
            {"rows": size, "seconds": round(run.seconds, 1), "peak_gb": round(run.peak_gb, 2)}
            for size, run in runs.items()
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.score", description=__doc__)
    parser.add_argument("--workdir", type=Path, help="with a release; by default one is trained")
    parser.add_argument("--data", type=Path, help="a Criteo log with no header; by default one is generated")
    parser.add_argument("--quick", action="store_true", help="small sizes")
    arguments = parser.parse_args()
    workdir, log = (path and path.resolve() for path in (arguments.workdir, arguments.data))
    print(json.dumps(benchmark(workdir, log, 50_000 if arguments.quick else 300_000), indent=2))


if __name__ == "__main__":
    main()
