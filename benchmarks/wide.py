"""How each step's time grows with the number of columns, of which half are tokens and half are numbers."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.measure import measure
from benchmarks.quality import COMMAND
from clickrank.errors import EXIT_HELD
from clickrank_app.synth import write_logs

ROWS = 14_000


def run(columns: int) -> dict[str, Any]:
    kinds = ("{kind: categorical, cardinality: 50}", "{kind: dense}")
    lines = ["columns:", "  click: {kind: label}", *(f"  f{at}: {kinds[at % 2]}" for at in range(columns))]
    with tempfile.TemporaryDirectory() as folder:
        schema, log, config = (Path(folder, name) for name in ("schema.yaml", "log.csv", "config.yaml"))
        schema.write_text("\n".join(lines))
        write_logs(log, ROWS, profile=schema)
        measure([*COMMAND, "init", str(log), f"--out={config}"])
        measured = measure(
            [*COMMAND, "run", str(config), f"--workdir={folder}/work", "--json"], exit_codes=(0, EXIT_HELD)
        )
    steps = json.loads(measured.stdout)["steps"]
    return {"seconds": measured.seconds, "peak_gb": measured.peak_gb, "steps": steps}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="10 and 40 columns, not 250 and 1,000")
    sizes = (10, 40) if parser.parse_args().quick else (250, 1000)
    print(json.dumps({columns: run(columns) for columns in sizes}, indent=2))


if __name__ == "__main__":
    main()
