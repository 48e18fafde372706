import subprocess
import sys

import pandas as pd
import pytest

from clickrank.errors import DataError, InputError
from clickrank.storage.documents import NewerFormatError
from clickrank_app.profile.document import Profile
from clickrank_app.synth import write_logs
from tests.clickrank_app.profile.in_process import clickrank, clickrank_json


@pytest.fixture(scope="module")
def criteo(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.tsv"
    write_logs(path, 3000)
    return path


def test_figures_match_pandas(criteo):
    found = clickrank_json("inspect", criteo)
    rows = pd.read_csv(
        criteo, sep="\t", names=list(found["columns"]), dtype=dict.fromkeys(range(14, 40), str)
    )
    assert (found["rows"], found["bad_rows"], found["positives"]) == (3000, 0, rows.label.sum())
    for name, column in found["columns"].items():
        values = rows[name]
        assert column["kind"] == {"l": "label", "I": "dense", "C": "categorical"}[name[0]]
        assert (column["missing"], column["cardinality"]) == pytest.approx(
            (values.isna().mean(), values.nunique())
        )
        if column["kind"] == "dense":
            expected = (values.min(), values.max(), values.mean(), values.std(ddof=0))
            assert [column[key] for key in ("min", "max", "mean", "std")] == pytest.approx(expected)


def test_a_log_without_a_label_has_no_positives(criteo, tmp_path):
    (tmp_path / "log").write_text("".join(line[2:] for line in criteo.read_text().splitlines(True)))
    found = clickrank_json("inspect", tmp_path / "log")
    assert (found["rows"], found["positives"], next(iter(found["columns"]))) == (3000, None, "I1")


def test_bad_rows_are_counted_and_past_the_limit_refused(criteo, tmp_path):
    (tmp_path / "log").write_text(criteo.read_text() + "1\tx\n")
    result = clickrank("inspect", tmp_path / "log")
    assert "3,000 rows" in result.stdout and "1 bad rows" in result.stdout
    assert "log:3001: 2 fields" in result.stderr
    with pytest.raises(DataError, match="log:3001"):
        clickrank("inspect", tmp_path / "log", "--set", "data.max_bad_fraction=0")


def test_a_stored_profile_holds_no_token_and_has_a_version(criteo, tmp_path):
    printed = clickrank_json("inspect", criteo, "--out", tmp_path / "profile.json")
    text = (tmp_path / "profile.json").read_text()
    tokens = {token for line in criteo.read_text().splitlines()[:300] for token in line.split("\t")[14:]}
    assert not [token for token in tokens if token and token in text]
    assert Profile.load(str(tmp_path / "profile.json")).as_json() == printed
    (tmp_path / "profile.json").write_text(text.replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(NewerFormatError):
        Profile.load(str(tmp_path / "profile.json"))


def test_the_profile_may_not_replace_or_join_the_logs(criteo):
    for path, out in ((criteo, criteo), (criteo.parent, criteo.parent / "profile.json")):
        with pytest.raises(InputError, match="read as a log"):
            clickrank("inspect", path, "--out", out)


def test_a_config_gives_the_path_and_the_columns(tmp_path):
    (tmp_path / "log.csv").write_text("score,n,spare\n4,1,a\n2,2,b\n5,2,c\n")
    columns = "[{name: score, kind: label, threshold: 5}, {name: n, kind: categorical}]"
    (tmp_path / "config.yaml").write_text(f"data: {{path: log.csv, columns: {columns}}}")
    found = clickrank_json("inspect", "--config", tmp_path / "config.yaml")
    assert (found["positives"], list(found["columns"])) == (1, ["score", "n"])
    assert (found["columns"]["n"]["cardinality"], found["columns"]["score"]["min"]) == (2, 2)


def test_names_stay_text_in_the_table(tmp_path):
    (tmp_path / "log.csv").write_text("click,[/bold]:smile:,a\x1b[2Jb\n1,a,0.5\n0,b,2\n")
    table = clickrank("inspect", tmp_path / "log.csv").stdout
    assert "[/bold]:smile:" in table and "a?[2Jb" in table


def test_inspect_loads_no_framework(criteo):
    command = [sys.executable, "-X", "importtime", "-m", "clickrank_app", "inspect", criteo]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pyarrow" in imports and "tensorflow" not in imports and "apache_beam" not in imports


@pytest.mark.parametrize(
    ("name", "rows", "positives"),
    [
        ("criteo_terabyte_10k.tsv.gz", 10_000, 265),
        ("avazu_10k.csv.gz", 9999, 1706),
        ("forms/header_id_crlf.csv", 200, 44),
        ("forms/integers_as_floats.csv", 200, 49),
        ("forms/unlabelled.tsv", 200, None),
    ],
)
def test_real_files_give_their_counts(real_data, name, rows, positives):
    found = clickrank_json("inspect", real_data / name)
    assert (found["rows"], found["bad_rows"], found["positives"]) == (rows, 0, positives)


def test_real_short_rows_name_the_setting_that_reads_them(real_data):
    with pytest.raises(DataError, match=r"short_rows\.tsv:\d+.*data\.short_rows: pad"):
        clickrank("inspect", real_data / "forms/short_rows.tsv")
    found = clickrank_json("inspect", real_data / "forms/short_rows.tsv", "--set", "data.short_rows=pad")
    assert (found["rows"], found["positives"]) == (100, 36)


def test_criteo_with_other_labels_keeps_its_columns(criteo, tmp_path):
    lines = criteo.read_text().splitlines(True)
    (tmp_path / "log").write_text("".join("-1" + line[1:] if line[0] == "0" else line for line in lines))
    found, clean = clickrank_json("inspect", tmp_path / "log"), clickrank_json("inspect", criteo)
    assert (found["positives"], found["columns"]["label"]["threshold"]) == (clean["positives"], 1)
    assert list(found["columns"].items())[1:] == list(clean["columns"].items())[1:]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("user,site\nu1,a\nu2,b\n", "data.header: true"),
        ("click,price\n1,$3.50\n0,$12\n", "price: numbers with a unit, a currency"),
    ],
)
def test_a_doubtful_reading_is_pointed_out(tmp_path, text, warning):
    (tmp_path / "log").write_text(text)
    assert warning in clickrank("inspect", tmp_path / "log").stderr


def test_a_header_alone_is_not_a_row(tmp_path):
    (tmp_path / "log").write_text("click,site\n")
    with pytest.raises(DataError, match="no rows"):
        clickrank("inspect", tmp_path / "log")
