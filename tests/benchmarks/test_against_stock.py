import subprocess
import sys

import pytest

from benchmarks.measure import measure
from benchmarks.ratios import STAGES, ratios
from benchmarks.stock.splits import write_splits


def run(side, seconds, evaluator):
    steps = {step: 1.0 for sides in STAGES.values() for step in sides[side]} | {"Evaluator": evaluator}
    return {"rows": {"train": 6, "eval": 1}, "seconds": seconds, "steps": steps, "workers": 1}


def test_start_up_is_taken_from_both_sides():
    result = ratios(run(0, 20, 4), run(0, 10, 2), run(1, 300, 60), run(1, 100, 10))
    assert result["overall"]["times_faster"] == 15
    assert result["steps"]["Evaluator"]["times_faster"] == 15
    assert result["beyond_start_up"]["Evaluator"]["times_faster"] == 25
    assert result["beyond_start_up"]["Pusher"]["times_faster"] is None


def test_runs_on_different_splits_are_not_compared():
    ours, stock = run(0, 20, 4), run(1, 300, 60) | {"rows": {"train": 5, "eval": 2}}
    with pytest.raises(SystemExit, match="splits differ"):
        ratios(ours, ours, stock, stock)


def test_stock_gets_the_last_seventh_with_tokens_as_text(tmp_path):
    rows = [["1", str(number), *[""] * 12, "00161819", *[""] * 25] for number in range(30)]
    (tmp_path / "log.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    assert write_splits(tmp_path / "log.tsv", tmp_path) == {"train": 25, "eval": 5}
    files = [path.read_text().splitlines() for path in sorted(tmp_path.glob("eval/*"))]
    assert all(lines[0].startswith("label,I1,") for lines in files)
    cells = [line.split(",") for lines in files for line in lines[1:]]
    assert [(row[1], row[14], row[15]) for row in cells] == [(str(n), "x00161819", "") for n in range(25, 30)]


def test_memory_counts_the_whole_tree():
    child = "import time; held = b'x' * 200_000_000; time.sleep(0.5); print('done')"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    measured = measure([sys.executable, "-c", parent])
    assert measured.peak_gb > 0.2
    assert measured.stdout == "done\n"


def test_a_failed_command_gives_no_figure():
    with pytest.raises(subprocess.SubprocessError, match="ended with 1:\nbroken"):
        measure([sys.executable, "-c", "raise SystemExit('broken')"])
