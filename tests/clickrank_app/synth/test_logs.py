import gzip
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import zstandard

from clickrank.errors import ConfigError, InputError
from clickrank_app.profile.document import Profile
from clickrank_app.synth import generator, write_logs
from tests.clickrank_app.profile.in_process import clickrank_json

SMALL = Profile(columns={"click": {"kind": "label"}, "x": {"kind": "dense"}, "site": {"kind": "categorical"}})


def test_the_default_is_criteos_native_layout(tmp_path):
    result = clickrank_json("synth", "--rows", 4001, "--out", tmp_path / "log")
    lines = (tmp_path / "log").read_text().splitlines()
    assert len(lines) == result["rows"] == 4001
    assert all(re.fullmatch(r"[01](\t(-?\d+)?){13}(\t([0-9a-f]{8})?){26}", line) for line in lines)
    assert sum(line[0] == "1" for line in lines) == result["positives"] == pytest.approx(1000, abs=80)
    assert result["best_auc"] == pytest.approx(0.8, abs=0.025)
    assert any("\t-" in line for line in lines)


def test_a_seed_repeats_its_rows_in_every_format(tmp_path):
    def written(name, seed=3):
        write_logs(tmp_path / name, 500, seed=seed, profile=SMALL)
        return (tmp_path / name).read_bytes()

    plain = written("a.tsv")
    assert plain == written("b.tsv") != written("c.tsv", seed=4)
    assert written("a.tsv.gz") == written("b.tsv.gz")
    assert gzip.decompress(written("a.tsv.gz")) == plain
    assert zstandard.decompress(written("a.tsv.zst"), 1 << 20) == plain
    assert written("a.csv") == plain.replace(b"\t", b",")
    written("a.parquet")
    sites = [line.split("\t")[2] for line in plain.decode().splitlines()[1:]]
    assert pq.read_table(tmp_path / "a.parquet")["site"].to_pylist() == sites


def test_several_files_hold_the_rows_of_one(tmp_path, monkeypatch):
    monkeypatch.setattr(generator, "BATCH_ROWS", 64)
    write_logs(tmp_path / "whole.parquet", 1000, profile=SMALL)
    parts = write_logs(tmp_path / "parts", 1000, profile=SMALL, files=3, file_format="parquet").files
    assert [pq.read_table(part).num_rows for part in parts] == [334, 333, 333]
    assert pq.read_table(parts).equals(pq.read_table(tmp_path / "whole.parquet"))


def test_a_day_does_not_depend_on_how_many_follow(tmp_path):
    assert write_logs(tmp_path / "a", 100, days=2, profile=SMALL).rows == 200
    write_logs(tmp_path / "b", 100, days=3, profile=SMALL)
    assert sorted(path.name for path in (tmp_path / "b").iterdir()) == ["day_0", "day_1", "day_2"]
    assert (tmp_path / "a/day_1").read_text() == (tmp_path / "b/day_1").read_text()
    assert (tmp_path / "a/day_1").read_text() != (tmp_path / "a/day_0").read_text()


def test_other_files_in_the_folder_are_pointed_out(tmp_path):
    assert write_logs(tmp_path, 10, files=3, profile=SMALL).others == []
    assert write_logs(tmp_path, 10, files=2, profile=SMALL).others == [str(tmp_path / "part-00002.tsv")]


def test_an_interrupted_file_does_not_appear(tmp_path, monkeypatch):
    whole_day = generator.Generator.day

    def interrupted(self, day, rows):
        yield next(whole_day(self, day, 10))
        raise KeyboardInterrupt

    monkeypatch.setattr(generator.Generator, "day", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_logs(tmp_path / "log.tsv", 100, profile=SMALL)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("{kind: categorical, cardinalty: 5}", "cardinalty: unknown key. Did you mean cardinality"),
        ("{kind: dense, skew: 1}", "skew: does not apply to a dense column"),
        ("{kind: dense, min: 2, max: 1}", "min: no value lies"),
        ("{kind: dense, min: 0, max: 1, mean: 0.5, std: 2}", "std: is at most 0.5"),
        ("{kind: dense, min: 0, max: 9, quantiles: {0.1: 5, 0.2: 4}}", "quantiles: must ascend"),
        ("{kind: weight, min: -1, max: 1}", "min: a weight cannot be negative"),
        (
            "{kind: categorical, cardinality: 63, token_length: {min: 1, max: 1}}",
            "cardinality: only 62 tokens",
        ),
        (
            "{kind: multi_hot, list_length: {min: 1, max: 3, mean: 4}}",
            "list_length: needs min <= mean <= max",
        ),
        ("{kind: multi_hot, list_length: {min: 1, max: 20000}}", "list_length.max: a list holds at most"),
        ("{kind: label, shares: {0: 0.5, 1: 0.1}}", "shares: must add up to 1"),
    ],
)
def test_a_schema_that_cannot_be_met_names_its_key(tmp_path, column, message):
    (tmp_path / "schema.yaml").write_text(f"columns: {{x: {column}, other: {{kind: dense}}}}")
    with pytest.raises(ConfigError, match=f"schema.yaml: columns.x.{message}"):
        write_logs(tmp_path / "log", 10, profile=tmp_path / "schema.yaml")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("log.csv", {"file_format": "parquet"}, "contradicts"),
        ("log", {"file_format": "avro"}, "Choose from"),
        ("logs", {"files": 11}, "each file needs a row"),
    ],
)
def test_options_that_disagree_are_refused(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        write_logs(tmp_path / name, 10, profile=SMALL, **options)


def test_the_documented_schema_is_generated(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "synthetic-data.md").read_text()
    (tmp_path / "schema.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    written = write_logs(tmp_path / "log.csv", 20_000, profile=tmp_path / "schema.yaml")
    assert (written.positives, written.best_auc) == pytest.approx((1000, 0.78), rel=0.06)
