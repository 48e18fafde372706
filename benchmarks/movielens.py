"""MovieLens-1M as the DCN-V2 paper sets it up: examples/movielens.yaml beside plain DLRM and DCN-V2.

CLICKRANK_MOVIELENS names a folder with GroupLens's ratings.dat, users.dat and movies.dat.
"""

import argparse
import json
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.measure import ROOT, keep, measure
from benchmarks.quality import COMMAND

CONFIG = ROOT / "examples" / "movielens.yaml"
VARIANTS = {
    "example": [],
    "dlrm": ["model.interaction=dot", "model.embedding_dim=32"],
    "dcn_v2": ["model.interaction=multi_layer_dcn"],
}


def write_log(folder: Path, out: Path, seed: int) -> None:
    """Ratings of 3 are dropped, 4 and 5 are positive, and the rows are in random order."""

    def read(name: str, *columns: str) -> pd.DataFrame:
        lines = (folder / f"{name}.dat").read_text(encoding="latin-1").splitlines()
        return pd.DataFrame([line.split("::") for line in lines], columns=columns)

    ratings = read("ratings", "user_id", "movie_id", "rating", "time").query("rating != '3'")
    movies = read("movies", "movie_id", "title", "genres")
    rows = ratings.merge(read("users", "user_id", "gender", "age", "occupation", "zip")).merge(movies)
    rows = rows.assign(label=(rows.rating > "3").astype(int), year=rows.title.str[-5:-1])
    columns = ["label", "user_id", "movie_id", "gender", "age", "occupation", "zip", "year", "genres"]
    rows[columns].sample(frac=1, random_state=seed).to_csv(out, index=False)


def run(log: Path, sets: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--data={log}", f"--workdir={folder}", "--json", *(f"--set={item}" for item in sets)]
        measured = measure([*COMMAND, "run", str(CONFIG), *options])
    return {"auc": json.loads(measured.stdout)["metrics"]["auc"], "seconds": measured.seconds}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.movielens", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one split, and one pass")
    parser.add_argument("--only", choices=list(VARIANTS), help="this model alone")
    parser.add_argument("--splits", type=int, default=3)
    arguments, results = parser.parse_args(), {}
    if not (source := os.environ.get("CLICKRANK_MOVIELENS")):
        return print(json.dumps({"skipped": "CLICKRANK_MOVIELENS is not set"}))
    with tempfile.TemporaryDirectory() as folder:
        logs = [
            Path(folder, f"split_{seed}.csv") for seed in range(1 if arguments.quick else arguments.splits)
        ]
        for seed, log in enumerate(logs):
            write_log(Path(source), log, seed)
        for name in [arguments.only] if arguments.only else VARIANTS:
            runs = [run(log, VARIANTS[name] + ["training.epochs=1"] * arguments.quick) for log in logs]
            found = {"auc": statistics.mean(one["auc"] for one in runs), "runs": runs}
            results[name] = keep(f"movielens/{name}", found)
    return print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
