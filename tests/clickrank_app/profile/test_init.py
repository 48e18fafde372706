import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickrank.config.load import load_config
from clickrank.config.plain_yaml import parse_yaml
from clickrank.errors import ConfigError, DataError, InputError
from clickrank.schema.columns import CRITEO_COLUMNS
from clickrank_app.profile import advice
from clickrank_app.profile.commented_yaml import commented_yaml
from clickrank_app.profile.document import Profile
from clickrank_app.synth import write_logs
from tests import command
from tests.clickrank_app.profile.in_process import clickrank, clickrank_json

OWN = Profile(
    columns={
        "request": {"kind": "key"},
        "bought": {"kind": "label"},
        "site": {"kind": "categorical", "cardinality": 40},
        "tags": {"kind": "multi_hot", "separator": "|", "list_length": {"min": 1, "max": 30}},
        "vector": {"kind": "dense", "width": 3},
        "unused": {"kind": "ignore"},
    }
)


@pytest.fixture
def own_log(tmp_path):
    write_logs(tmp_path / "log.csv", 2000, profile=OWN)
    return tmp_path / "log.csv"


def init(log, *options):
    out = log.parent / "config.yaml"
    result = clickrank("init", log, "--out", out, *options)
    return load_config(str(out)), parse_yaml(out.read_text(), "config"), result.stderr


def test_a_config_holds_what_to_decide_and_what_differs_from_the_preset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_logs(tmp_path / "log.tsv", 20_000)
    config, written, messages = init(tmp_path / "log.tsv")
    assert (list(written), list(written["data"]), messages) == (
        ["format_version", "name", "workdir", "data", "window", "release"],
        ["path", "columns"],
        "",
    )
    assert (written["data"]["path"], config.data.path) == ("log.tsv", str(tmp_path / "log.tsv"))
    assert config == load_config(data="log.tsv") and written["workdir"] == "clickrank-work"
    assert written["window"] | written["release"] == {
        "label_delay": "0s",
        "max_age_hours": None,
        "webhook": None,
    }
    assert config.data.columns == CRITEO_COLUMNS


def test_encodings_and_sizes_follow_the_log(own_log, monkeypatch):
    monkeypatch.setattr(advice, "MAX_VOCABULARY", 500)
    config, written, messages = init(own_log, "--label", "bought")
    assert written["data"]["columns"] == [
        {"name": "request", "kind": "key"},
        {"name": "bought", "kind": "label"},
        {"name": "site", "kind": "categorical"},
        {"name": "tags", "kind": "multi_hot", "separator": "|", "max_length": 30},
        {"name": "vector", "kind": "dense", "width": 3},
        {"name": "unused", "kind": "ignore"},
    ]
    assert written["features"] == {
        "columns": {"tags": {"top_k": 500}, "vector": {"scaling": "standard", "buckets": "none"}},
    }
    assert "request is key" in messages and config.data.label.name == "bought"


def test_a_label_that_cannot_be_told_is_asked_for(own_log):
    with pytest.raises(DataError, match=r"--label NAME.*'bought'"):
        init(own_log)
    assert not (own_log.parent / "config.yaml").exists()


def test_a_config_is_replaced_only_with_force_and_the_log_never(own_log):
    (own_log.parent / "config.yaml").write_text("name: mine")
    with pytest.raises(InputError, match="--force"):
        init(own_log, "--label", "bought")
    assert (own_log.parent / "config.yaml").read_text() == "name: mine"
    assert init(own_log, "--label", "bought", "--force")[0].name == "clickrank"
    with pytest.raises(InputError, match="read as a log"):
        clickrank("init", own_log, "--label", "bought", "--out", own_log, "--force")


def test_options_are_kept_in_the_config(own_log, monkeypatch):
    monkeypatch.chdir(own_log.parent.parent)
    sets = ["gate.slices=[site]", "data.short_rows=pad", "data.columns.3.max_length=5", "workdir=work"]
    options = ["--label", "bought", "--kind", "site=slice", *(part for it in sets for part in ("--set", it))]
    config, _, _ = init(own_log, *options)
    assert (config.gate.slices, config.data.short_rows) == (("site",), "pad")
    assert (config.data.columns[2].kind, config.data.columns[3].max_length) == ("slice", 5)
    assert config.workdir == str(own_log.parent.parent / "work")
    with pytest.raises(ConfigError, match=r"gate\.slice: unknown key"):
        init(own_log, "--force", "--label", "bought", "--set", "gate.slice=[site]")


def test_a_tiny_log_is_told_what_will_hold_its_model(tmp_path):
    (tmp_path / "log.csv").write_text("rating,site\n" + "1,a\n3,b\n4,a\n5,c\n" * 20)
    config, _, messages = init(tmp_path / "log.csv")
    assert config.data.label.threshold == 4
    assert "--threshold" in messages and "gate.min_rows (100) and gate.min_clicks (10)" in messages
    assert init(tmp_path / "log.csv", "--force", "--threshold", "5")[0].data.label.threshold == 5


def test_a_folder_of_days_is_read_as_a_run_would_read_it(tmp_path):
    write_logs(tmp_path / "logs", 150, days=3, profile=OWN)
    (tmp_path / "logs" / "README").write_text("One file a day.")
    options = ["--out", tmp_path / "config.yaml", "--label", "bought", "--set", "window.train_days=2"]
    found = clickrank_json("init", tmp_path / "logs", *options)
    assert found["rows"] == 300
    assert ["README" in warning for warning in found["warnings"]] == [True]


def test_any_name_and_path_stays_text(tmp_path):
    names = ["null", "1e-3", "a: b #c", "x\ny: 1", "{q}, 'r'", "größe", "\u2028*&", "007"]
    log = tmp_path / "~logs: #1\nname: x" / "log.parquet"
    log.parent.mkdir()
    pq.write_table(pa.table({"click": [0, 1] * 5} | {name: [[0.5, 1.5]] * 10 for name in names}), log)
    clickrank_json("init", log, "--out", tmp_path / "config.yaml")
    config = load_config(str(tmp_path / "config.yaml"))
    assert [column.name for column in config.data.inputs] == [name.strip() for name in names]
    assert (config.data.path, config.name) == (str(log), "clickrank")


@given(st.text(min_size=1, max_size=200), st.text(), st.floats(allow_nan=False, allow_infinity=False))
def test_yaml_reads_back_whatever_was_written(name, remark, number):
    settings = {"data": {"columns": [{"name": name, "threshold": number}]}, "other": {name: [name]}}
    comments = {("data", "columns", 0): remark, ("other", name): remark}
    assert parse_yaml(commented_yaml(settings, comments), "config") == settings


def test_avazu_goes_from_file_to_release_in_two_commands(real_data, tmp_path):
    clickrank("init", real_data / "avazu_10k.csv.gz", "--label", "click", "--out", tmp_path / "config.yaml")
    config = load_config(str(tmp_path / "config.yaml"))
    assert [column.name for column in config.data.of_kind("key")] == ["id"]
    assert (len(config.data.of_kind("categorical")), config.checks.ignore) == (22, ("hour",))
    result = command.clickrank_json("run", tmp_path / "config.yaml", "--workdir", tmp_path / "work")
    assert result["status"] == "released"
    assert result["metrics"]["auc"] >= 0.70


def test_movielens_has_genres_as_multi_hot_and_titles_as_tokens(real_data, tmp_path):
    found = clickrank_json("init", real_data / "movielens_200.csv", "--out", tmp_path / "config.yaml")
    kinds = [found["columns"][name] for name in ("genres", "title", "user_id", "timestamp", "rating")]
    assert kinds == ["multi_hot", "categorical", "categorical", "time", "label"]
    assert load_config(str(tmp_path / "config.yaml")).data.label.threshold == 4


def test_a_webhooks_address_is_written_as_it_was_given(own_log):
    _, written, _ = init(own_log, "--label", "bought", "--set", "release.webhook=http://127.0.0.1/hook")
    assert written["release"] == {"webhook": "http://127.0.0.1/hook"}
