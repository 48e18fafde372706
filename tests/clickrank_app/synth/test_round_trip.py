"""inspect, synth, inspect again: the two profiles match."""

import pytest

from clickrank_app.profile.document import Profile
from clickrank_app.synth import write_logs
from tests.clickrank_app.profile.in_process import clickrank, clickrank_json

SCHEMA = """
click_rate: 0.1
columns:
  stars: {kind: label, cardinality: 5, min: 1, threshold: 5}
  row: {kind: key}
  price: {kind: dense, min: 1, max: 500, mean: 150, std: 130, missing: 0.2}
  place: {kind: dense, width: 3, min: -1, max: 1, missing: 0.1}
  site: {kind: categorical, cardinality: 300, skew: 1.1, alphabet: text, token_length: {min: 3, max: 12}}
  flat: {kind: categorical, cardinality: 50, missing: 0.5}
  tags: {kind: multi_hot, cardinality: 900, skew: 0.8, list_length: {min: 2, max: 9, mean: 3.5}, missing: 0.3}
  sample_weight: {kind: weight, min: 0.5, max: 2}
"""


def assert_match(first, second):
    assert (second["rows"], second["bad_rows"]) == (first["rows"], 0)
    assert second["click_rate"] == pytest.approx(first["click_rate"], abs=0.015)
    assert list(second["columns"]) == list(first["columns"])
    for name, one in first["columns"].items():
        two = second["columns"][name]
        for key in ("kind", "token_length", "min", "max", "width", "integer", "threshold"):
            assert two.get(key) == one.get(key), (name, key)
        assert two["missing"] == pytest.approx(one["missing"]), name
        if "skew" in one:
            assert two["cardinality"] == one["cardinality"], name
            assert two["skew"] == pytest.approx(one["skew"], abs=0.1, rel=0.05), name
            assert two.get("list_length") == pytest.approx(one.get("list_length"), abs=0.01), name
        else:
            assert two["mean"] == pytest.approx(one["mean"], abs=0.05 * one["std"]), name
            assert two["std"] == pytest.approx(one["std"], rel=0.3), name


def round_trip(log, tmp_path, name, *options):
    first = clickrank_json("inspect", log, "--out", tmp_path / "profile.json", *options)
    clickrank(
        "synth", "--profile", tmp_path / "profile.json", "--rows", first["rows"], "--out", tmp_path / name
    )
    assert_match(first, clickrank_json("inspect", tmp_path / name, *options))
    return first


@pytest.mark.parametrize("name", ["again.tsv.zst", "again.csv.gz", "again.parquet"])
def test_a_schema_comes_back_from_its_log_and_again_from_that_profile(tmp_path, name):
    (tmp_path / "schema.yaml").write_text(SCHEMA)
    write_logs(tmp_path / "log.csv", 10_000, profile=tmp_path / "schema.yaml")
    found = round_trip(tmp_path / "log.csv", tmp_path, name, "--label", "stars", "--threshold", "5")
    assert found["click_rate"] == pytest.approx(0.1, abs=0.01)
    for name, asked in Profile.load(str(tmp_path / "schema.yaml")).as_json()["columns"].items():
        for key, value in asked.items():
            expected = value if isinstance(value, str) else pytest.approx(value, rel=0.02, abs=0.03)
            assert found["columns"][name][key] == expected, (name, key)


def test_the_default_shape(tmp_path):
    write_logs(tmp_path / "log.tsv", 20_000)
    round_trip(tmp_path / "log.tsv", tmp_path, "again.tsv")


def test_the_real_criteo_sample(real_data, tmp_path):
    found = round_trip(real_data / "criteo_kaggle_137k.tsv.gz", tmp_path, "again.tsv")
    assert (found["rows"], found["positives"], found["columns"]["C1"]["cardinality"]) == (
        137_139,
        35_213,
        616,
    )


def test_the_real_avazu_sample_under_its_own_config(real_data, tmp_path):
    clickrank("init", real_data / "avazu_10k.csv.gz", "--out", tmp_path / "config.yaml")
    round_trip(real_data / "avazu_10k.csv.gz", tmp_path, "again.csv", "--config", tmp_path / "config.yaml")
