import contextlib

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from clickrank.config import Config, load_config
from clickrank.config.load import preset_names
from clickrank.config.reference import all_keys
from clickrank.config.remembered import remember
from clickrank.errors import ConfigError, InputError


def load(tmp_path, text, **options):
    (tmp_path / "config.yaml").write_text(text)
    return load_config(str(tmp_path / "config.yaml"), **options)


def test_later_layers_win(tmp_path):
    config = load(tmp_path, "name: a\ntraining: {seed: 1}\ngate: {min_auc: 0.6}", sets=["training.seed=2"])
    assert (config.name, config.training.seed, config.gate.min_auc) == ("a", 2, 0.6)


def test_paths_in_a_file_are_relative_to_it_and_those_of_options_to_the_cwd(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    config = load(tmp_path, "data: {path: logs}", workdir="work")
    assert (config.data.path, config.workdir) == (str(tmp_path / "logs"), str(tmp_path / "elsewhere/work"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trainng: {}", "trainng: unknown key. Did you mean training?"),
        ("gate: {min_auk: 1}", "gate.min_auk: unknown key. Did you mean min_auc?"),
        ("gate: {min_auc: 7}", "gate.min_auc: .* received 7"),
        ("gate: {min_auc: nan}", "gate.min_auc"),
        ("gate: {override: ' '}", "needs a reason"),
        ("gate: {slices: [I1]}", "gate.slices: 'I1' is not a categorical"),
        ("features: {columns: {C99: {}}}", "'C99' is not an input column"),
        ("features: {columns: {I1: {min_count: 2}}}", "features.columns.I1.min_count"),
        ("features: {columns: {C1: {encoding: identity}}}", "features.columns.C1.size"),
        ("window: {pattern: day}", "window.pattern"),
        ("name: a\nname: b", ":2: .* name is set twice"),
        ("a: &x [1]\nb: *x", "aliases"),
        ("name: !!python/object/apply:os.getcwd []", "tags"),
        ("[" * 500, "nested deeper"),
        ("- 1", "mapping of sections"),
        ("preset: big", "Choose from: .*dcn_v2"),
        ("workdir: hdfs://bucket", "gs://"),
        ("format_version: 99", "newer clickrank"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_set_needs_a_value():
    with pytest.raises(ConfigError, match=r"dotted\.key=value"):
        load_config(sets=["training.seed"])


def test_text_that_yaml_would_convert_stays_text(tmp_path):
    config = load(
        tmp_path,
        "data: {columns: [{name: no, kind: label}, {name: 010, kind: dense}, {name: 2024, kind: dense}]}\n"
        "window: {as_of: 2026-01-02, skip: [3]}\ntraining: {learning_rate: 1e-3}",
    )
    assert [column.name for column in config.data.columns] == ["no", "010", "2024"]
    assert (config.window.as_of, config.window.skip) == ("2026-01-02", ("3",))
    assert config.training.learning_rate == 0.001


@pytest.mark.parametrize("preset", preset_names())
def test_a_work_folder_remembers_its_config_wherever_it_moves(tmp_path, preset):
    config = load_config(preset=preset, workdir=str(tmp_path / "a"), as_of="3", sets=["gate.override=x: y"])
    remember(config)
    (tmp_path / "a").rename(tmp_path / "b")
    assert load_config(workdir=str(tmp_path / "b"), remembered=True) == load_config(
        preset=preset, workdir=str(tmp_path / "b")
    )


@given(st.text(min_size=1, max_size=12).filter(lambda name: name == name.strip() and name.lower() != "label"))
@settings(max_examples=60)
def test_any_column_name_survives_being_remembered(tmp_path_factory, name):
    workdir = str(tmp_path_factory.mktemp("work"))
    columns = [{"name": "label", "kind": "label"}, {"name": name, "kind": "categorical"}]
    remember(Config.model_validate({"workdir": workdir, "data": {"columns": columns}}))
    assert load_config(workdir=workdir, remembered=True).data.columns[1].name == name


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from([key.name for key in all_keys()]), VALUES, max_size=2))
@settings(max_examples=400)
def test_any_value_for_any_key_gives_a_config_or_a_clear_error(values):
    sets = [f"{key}={yaml.safe_dump(value, default_flow_style=True)}" for key, value in values.items()]
    with contextlib.suppress(InputError):
        assert isinstance(load_config(sets=sets), Config)


@given(st.binary(max_size=60) | st.text("abname:{}[]-,&*!?'\"\\U#\n 019.e_", max_size=40).map(str.encode))
@settings(max_examples=300)
def test_any_file_gives_a_config_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        assert isinstance(load_config(str(path)), Config)
