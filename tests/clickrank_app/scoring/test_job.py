import csv
import functools
import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from clickrank.config.data import DataConfig
from clickrank.config.load import load_config
from clickrank.errors import DataError, InputError
from clickrank.logs import reader
from clickrank.releases.figures import load_figures
from clickrank.releases.ledger import Ledger
from clickrank_app.scoring.job import plan_job, run_job
from tests.clickrank.logs.reader.logs import CRITEO_HEADER, criteo_cells, joined, save
from tests.command import clickrank
from transforms import scorer

load_once = functools.cache(scorer.load)
CELLS = criteo_cells(300)


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def probabilities(rows):
    return np.array([row["probability"] or "nan" for row in rows], np.float32)


@pytest.fixture
def score(released, tmp_path, monkeypatch):
    monkeypatch.setattr(scorer, "load", load_once)

    def run(path, *sets, keys=()):
        config = load_config(workdir=str(released.workdir), sets=sets, remembered=True)
        out = tmp_path / "out" / "scores.csv"
        tally = run_job(plan_job(config, released.result["model_dir"], str(path), str(out), keys))
        return tally, rows_of(out)

    return run


@pytest.fixture
def expected(released, tmp_path):
    (parsed,) = reader.read_log(str(save(tmp_path, joined(CELLS), "clean")), DataConfig())
    return scorer.Scorer.shared(released.result["model_dir"]).score(parsed.rows)


@pytest.mark.parametrize("engine", [[], ["beam.args=[--runner=FnApiRunner]"]], ids=["in process", "on Beam"])
def test_rows_keep_their_order_keys_and_faults(score, expected, released, tmp_path, engine):
    cells = [[f"k{number}", *row] for number, row in enumerate(CELLS)]
    cells[7][2], cells[250] = "12 kg", cells[250][:9]
    (tmp_path / "logs").mkdir()
    save(tmp_path / "logs", joined([["Id", *CRITEO_HEADER], *cells[:100]], ","), "day_2")
    last = save(tmp_path / "logs", joined([["Id", *CRITEO_HEADER], *cells[100:]]), "day_10")
    tally, rows = score(tmp_path / "logs", "beam.chunk_mb=0.01", *engine, keys=["Id"])
    assert [row["Id"] for row in rows] == [row[0] for row in cells]
    expected[[7, 250]] = np.nan
    np.testing.assert_allclose(probabilities(rows), expected, atol=1e-6)
    assert rows[7]["error"].endswith("day_2:9: I1 is '12 kg', not a finite number")
    assert rows[250]["error"].startswith(f"{last}:152: 9 fields, expected 41")
    assert (tally.rows, tally.bad_rows, sum(bool(row["error"]) for row in rows)) == (298, 2, 2)
    good = ~np.isnan(expected)
    labels = np.array([int(row[0]) for row in CELLS])[good]
    assert tally.metrics["auc"] == pytest.approx(roc_auc_score(labels, expected[good]), abs=1e-4)
    assert tally.metrics["log_loss"] == pytest.approx(log_loss(labels, expected[good]), abs=1e-4)
    assert not list(Path(released.workdir).glob("scoring/*"))


def test_one_row_without_a_label(score, expected, tmp_path):
    tally, rows = score(save(tmp_path, joined([CELLS[0][1:]])), keys=["c1"])
    assert (tally.metrics, list(rows[0]), rows[0]["C1"]) == (
        None,
        ["C1", "probability", "error"],
        CELLS[0][14],
    )
    np.testing.assert_allclose(probabilities(rows), expected[:1], atol=1e-6)


def test_missing_unseen_and_very_negative_values(score, tmp_path):
    cells = [[""] * 39, ["-3"] * 13 + ["unseen é"] * 26, ["-1e30"] * 13 + [""] * 26]
    scores = probabilities(score(save(tmp_path, joined(cells)))[1])
    assert len(scores) == 3
    assert ((scores >= 0) & (scores <= 1)).all()


@pytest.mark.parametrize("engine", [[], ["beam.args=[--runner=FnApiRunner]"]], ids=["in process", "on Beam"])
def test_a_log_that_breaks_off_leaves_no_scores(score, tmp_path, engine):
    path = save(tmp_path, gzip.compress(joined(criteo_cells(2000)).encode())[:-100])
    with pytest.raises(DataError, match="truncated"):
        score(path, *engine)
    assert not list((tmp_path / "out").iterdir())


def test_a_log_with_no_good_row_is_an_error(score, tmp_path):
    with pytest.raises(DataError, match=r"log:1: .* 300 of 300 rows are bad"):
        score(save(tmp_path, joined([["7", *row[1:]] for row in CELLS])))


def test_a_key_must_be_in_the_log(score, tmp_path):
    with pytest.raises(InputError, match="--key Id"):
        score(save(tmp_path, joined([CRITEO_HEADER, *CELLS])), keys=["Id"])


def test_the_command_agrees_with_the_evaluator_on_real_rows(kaggle_run, tmp_path):
    lines = gzip.decompress(kaggle_run.data.read_bytes()).splitlines(keepends=True)[-19_592:]
    log, out = save(tmp_path, b"".join(lines)), tmp_path / "scores.csv"
    done = clickrank("score", log, "--out", out, "--workdir", kaggle_run.workdir, "--json")
    assert done.stderr == ""
    auc = roc_auc_score([int(line[:1]) for line in lines], probabilities(rows_of(out)))
    assert kaggle_run.result["metrics"]["auc"] == pytest.approx(auc, abs=1e-5)
    assert json.loads(done.stdout)["metrics"] == pytest.approx(kaggle_run.result["metrics"], abs=1e-6)


def test_the_command_names_an_unknown_version(released, tmp_path):
    options = ["--out", tmp_path / "scores.csv", "--workdir", released.workdir, "--version", 99]
    assert "no version 99" in clickrank("score", released.data, *options, expect=2).stderr


@pytest.mark.parametrize("engine", [[], ["beam.args=[--runner=FnApiRunner]"]], ids=["in process", "on Beam"])
def test_a_column_that_is_all_but_wholly_unknown_or_missing_is_named(score, released, tmp_path, engine):
    ledger = Ledger(load_config(workdir=str(released.workdir), remembered=True))
    figures = load_figures(released.result["model_dir"], ledger.archive(ledger.live()))
    cells = [line.split("\t") for line in released.data.read_text().splitlines()[:300]]
    if not engine:
        assert score(save(tmp_path, joined(cells), "clean"))[0].blank_columns(figures) == {}
    for row in cells:
        row[2], row[14] = "", f"x{row[14]}"
    warnings = score(save(tmp_path, joined(cells), "changed"), *engine)[0].blank_columns(figures)
    assert [text.partition(",")[0] for text in warnings] == [
        "I2: 100% of a sample of its values are missing",
        "C1: 100% of a sample of its tokens are unknown to the model",
    ]


def test_a_log_with_a_row_for_each_request_keeps_its_shape(score, tmp_path):
    shown = [["a", "b", "c"], ["d"], ["e", "f"], [], ["g", "h"]]
    requests = [[*row[:14], "|".join(ids), *row[15:]] for row, ids in zip(CELLS, shown, strict=False)]
    requests[2][1] = "12 kg"
    flat = [[*row[:14], item, *row[15:]] for row, ids in zip(requests, shown, strict=True) for item in ids]
    _, alone = score(save(tmp_path, joined([CRITEO_HEADER, *flat]), "flat"))
    path = save(tmp_path, joined([CRITEO_HEADER, *requests]))
    tally, rows = score(path, 'data.requests={candidates: C1, separator: "|"}', keys=["C1"])
    assert [row["C1"] for row in rows] == ["a|b|c", "d", "", "", "g|h"]
    assert [bool(row["error"]) for row in rows] == [False, False, True, True, False]
    found = [float(it) for row in rows if row["probability"] for it in row["probability"].split("|")]
    assert found == pytest.approx(
        [float(row["probability"]) for row in alone if row["probability"]], rel=1e-5
    )
    assert (tally.rows, tally.bad_rows) == (6, 2)
