"""What `synth` plants and only the right feature finds: a taste in a history, and the items behind a bias."""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measure import measure
from benchmarks.quality import COMMAND, run
from clickrank_app.synth import write_logs

_ITEMS = "columns:\n  click: {kind: label}\n  item: {kind: categorical, cardinality: 200, skew: 0}\n"


def _prepared(folder: Path, name: str, schema: str, rows: int) -> tuple[Path, str]:
    (folder / f"{name}.schema.yaml").write_text(schema + "planted: {auc: 0.6}\n")
    write_logs(log := folder / f"{name}.csv", rows, profile=folder / f"{name}.schema.yaml")
    measure([*COMMAND, "init", str(log), "--out", config := str(folder / f"{name}.yaml")])
    return log, config


def taste(folder: Path, rows: int) -> dict[str, float]:
    """AUC by how the history is pooled."""
    log, config = _prepared(
        folder, "taste", _ITEMS + "  history: {kind: sequence, of: item, effect: 3}\n", rows
    )
    return {
        name: run(log, config, "--set", f"features.columns.history.combiner={name}")["auc"]
        for name in ("attention", "mean")
    }


def order(folder: Path, rows: int) -> dict[str, float]:
    """Spearman's correlation of the items' scores with their click rates in a log without the bias."""
    slot = "  position: {kind: position, of: item, effect: %s}\n"
    config = _prepared(folder, "biased", _ITEMS + slot % 3, rows)[1]
    fair = _prepared(folder, "fair", _ITEMS + slot % 0, 4 * rows)[0]
    truth, found = pd.read_csv(fair, dtype={"item": str}).groupby("item").click.mean(), {}
    truth.reset_index()[["item"]].assign(n=0).to_csv(items := folder / "items.csv", index=False)
    for kind in ("position", "ignore"):
        work, out = ["--workdir", str(folder / kind)], folder / f"{kind}.csv"
        measure(
            [
                *COMMAND,
                "run",
                config,
                *work,
                "--set",
                f"data.columns.position.kind={kind}",
                "--override",
                "test",
            ]
        )
        measure([*COMMAND, "score", str(items), *work, "--out", str(out)])
        found[kind] = float(pd.read_csv(out).probability.corr(truth.reset_index().click, method="spearman"))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20,000 rows")
    rows = 20_000 if parser.parse_args().quick else 300_000
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps({"taste": taste(Path(folder), rows), "order": order(Path(folder), rows)}, indent=2))


if __name__ == "__main__":
    main()
