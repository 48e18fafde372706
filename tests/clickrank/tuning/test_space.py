import pytest

from clickrank.config import load_config
from clickrank.config.load import preset_names
from clickrank.errors import ConfigError
from clickrank.tuning.space import search_space


def space(*sets, preset=None, continued=False, keep_shape=False):
    return search_space(load_config(preset=preset, sets=sets), continued=continued, keep_shape=keep_shape)


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_has_a_learning_rate_to_search(preset):
    assert any(key.endswith("learning_rate") for key in space(preset=preset))


def test_the_config_adds_changes_and_removes_keys():
    changed = space("tuning.space={training.epochs: null, model: {dcn.layers: [1, 3]}}")
    assert changed.keys() == space().keys() - {"training.epochs"} | {"model.dcn.layers"}
    only = space("tuning.default_space=false", "tuning.space.training.anneal={low: 0, high: 1}")
    assert only == {"training.anneal": {"low": 0, "high": 1, "log": False}}


def test_a_model_that_will_be_continued_keeps_its_shape():
    assert "model.top_mlp" in space(continued=True)
    assert "model.top_mlp" not in space(continued=True, keep_shape=True)
    with pytest.raises(ConfigError, match="changes the model's shape"):
        space("tuning.space={model.top_mlp: [[4, 1]]}", continued=True, keep_shape=True)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("space={training.epoch: [1]}", "Did you mean epochs"),
        ("space={training.epochs: [-1]}", "training.epochs"),
        ("space={training.epochs: 2}", "must be a list"),
        ("space={training.anneal: {low: 1, high: 0}}", "low < high"),
        ("space={features.categorical.min_count: [1]}", "clickrank experiment"),
        ("default_space=false", "nothing is left"),
    ],
)
def test_a_wrong_space_is_refused(setting, words):
    with pytest.raises(ConfigError, match=words):
        space(f"tuning.{setting}")
