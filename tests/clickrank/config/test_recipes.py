import pytest

from clickrank.config import load_config
from clickrank.config.load import preset_names
from clickrank.config.plain_yaml import dump_yaml
from clickrank.config.recipes import as_settings, differences, with_recipe, with_values
from clickrank.errors import ConfigError
from clickrank.storage.store import digest

COLUMNS = "data.columns=[{name: click, kind: label}, %s{name: site, kind: categorical}]"


def config(*sets):
    return load_config(sets=sets)


def test_differences_name_keys_and_columns_and_hide_the_webhook():
    before = config(COLUMNS % "", "release.webhook=http://localhost/secret")
    after = config(COLUMNS % "{name: tab, kind: dense}, ", "model.top_mlp=[8, 1]", "window.as_of=day_3")
    assert list(map(str, differences(before, after))) == [
        'data.columns.tab: null -> {"kind": "dense"}',
        "model.top_mlp: [64, 1] -> [8, 1]",
        f"release.webhook: address:{digest('http://localhost/secret')} -> null",
    ]


def test_a_recipe_leaves_how_runs_operate_and_ignores_a_column_that_it_never_had():
    operations = ["name=ads", "data.path=/logs", "release.serving_dir=/served", "serving.poll_seconds=9"]
    operations += ["window.skip=[day_1]", "gate.min_auc=0.6", "training.memory_limit_gb=3"]
    now = config(
        COLUMNS % "{name: tab, kind: categorical}, ",
        *("gate.slices=[tab, site]", "warm_start.enabled=false", "training.epochs=9", *operations),
    )
    earlier = ["training.seed=4", "window.train_days=3"]
    expected = config(COLUMNS % "{name: tab, kind: ignore}, ", "gate.slices=[site]", *earlier, *operations)
    assert with_recipe(now, config(COLUMNS % "", "data.path=/moved", *earlier)) == expected


@pytest.mark.parametrize("preset", preset_names())
def test_the_changes_as_a_file_give_the_same_config(preset, tmp_path):
    target = load_config(preset=preset, workdir="/work", sets=["training.dense_optimizer.name=rmsprop"])
    settings = as_settings(differences(load_config(preset=preset), target), target)
    (tmp_path / "config.yaml").write_text(dump_yaml(settings))
    assert load_config(str(tmp_path / "config.yaml"), preset=preset, workdir="/work") == target
    assert with_recipe(load_config(workdir="/work"), target).model == target.model


def test_values_act_as_set_does():
    values = {"training.linear_optimizer.learning_rate": 0.2, "training.linear_optimizer.name": "sgd"}
    assert with_values(config(), values) == config(*(f"{key}={values[key]}" for key in reversed(values)))
    with pytest.raises(ConfigError, match="Did you mean epochs"):
        with_values(config(), {"training.epoch": 1})


def test_set_changes_a_column_by_its_name_or_adds_it():
    changed = config(COLUMNS % "", "data.columns.site.kind=ignore", "data.columns.tab.kind=dense")
    assert [(c.name, c.kind) for c in changed.data.columns[1:]] == [("site", "ignore"), ("tab", "dense")]
    assert len(config("data.columns.C9.kind=ignore").data.inputs) == 38
