import pytest
from pydantic import ValidationError

from clickrank.config.optimizer import (
    OWN_KEYS,
    OptimizerConfig,
    SparseOptimizerConfig,
    names_another_optimizer,
)


@pytest.mark.parametrize("name", OWN_KEYS)
def test_a_dumped_optimizer_loads_again(name):
    config = OptimizerConfig(name=name.upper(), schedule={"floor": 0.01})
    assert config.name == name
    assert OptimizerConfig.model_validate(config.model_dump(mode="json")) == config


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "adam", "l1": 0.1}, "l1 is a setting of ftrl, not of adam"),
        ({"name": "sgd", "initial_accumulator": 0}, "setting of adagrad, ftrl, not of sgd"),
        ({"name": "rmsprop"}, "'sgd', 'adagrad', 'adam' or 'ftrl'"),
        ({"name": "ftrl", "schedule": {}}, "floor must be above 0"),
        ({"name": "ftrl", "initial_accumulator": 0}, "divide by zero"),
        ({"name": "ftrl", "learning_rate_power": 0.5}, "less than or equal to 0"),
        ({"schedule": {"warmup_steps": 10, "decay_start": 5}}, "before the end of the warm-up"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        SparseOptimizerConfig(**settings)


def test_only_another_name_replaces_an_optimizer():
    assert names_another_optimizer({"name": "ftrl", "l1": 1}, {"name": "SGD"})
    assert not names_another_optimizer({"name": "ftrl", "l1": 1}, {"name": "FTRL"})
    assert not names_another_optimizer({"name": "ftrl", "l1": 1}, {"l2": 1})
    assert not names_another_optimizer({"name": "ads"}, {"name": "feed"})


def test_a_rate_that_is_left_out_suits_the_optimizer():
    assert [OptimizerConfig(name=name).learning_rate for name in ("adam", "Adagrad")] == [0.001, 0.05]
