import pytest

from clickrank.config import load_config
from clickrank.config.continuity import warm_start_conflicts
from clickrank.config.load import validate
from clickrank.config.model_rules import token_widths
from clickrank.errors import ConfigError


def dynamic(*sets):
    return load_config(preset="dynamic", sets=sets)


def test_a_table_overrides_the_defaults_and_a_dump_loads_again():
    config = dynamic(
        "dynamic={width: 4, initializer: random_normal, initializer_args: {stddev: 2}, max_rows: 7}",
        "dynamic.tables={C2: {initializer: 0.5}, ids: {width: 6}}",
        "features.columns={C3: {table: ids}, C4: {table: ids}}",
    )
    own = config.dynamic.for_table("C2")
    assert (own.initializer, own.initializer_args, own.max_rows) == (0.5, {}, 7)
    assert token_widths(config) == [4, 4, 6] + [4] * 22
    assert validate(config.model_dump(mode="json")) == config


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("training.strategy=tpu", "training.strategy: dynamic tables"),
        ("dynamic.tables.C99.max_rows=5", "'C99' is not a dynamic table. Choose from: C1, C2"),
        ("dynamic.tables.C1.max_row=5", "dynamic.tables.C1.max_row: unknown key"),
        ("dynamic.tables.C1.admit_after=0", "dynamic.tables.C1.admit_after: .* 1; received 0"),
        ("dynamic.initializer=os.getcwd", "dynamic.initializer: must be a number or one of truncated_normal"),
        ("dynamic.initializer=true", "must be a number"),
        ("dynamic={initializer: random_uniform, initializer_args: {stddev: 1}}", "takes minval and maxval"),
        ("dynamic.initializer_args.stddev=1", "takes no arguments"),
    ],
)
def test_settings_that_cannot_work_are_refused(setting, message):
    with pytest.raises(ConfigError, match=message):
        dynamic("model.embedding_layer=tpu", setting)


@pytest.mark.parametrize("strategy", ["mirrored", "multi_worker"])
def test_strategies_with_host_tables_are_accepted(strategy):
    assert dynamic(f"training.strategy={strategy}").training.strategy == strategy


def test_a_warm_start_may_change_the_limits_but_not_narrow_a_table_or_change_its_default():
    assert not warm_start_conflicts(dynamic(), dynamic("dynamic={max_rows: 9, admit_after: 7, max_age: 5}"))
    assert warm_start_conflicts(dynamic(), dynamic("dynamic.tables.C1.width=5"))
    assert not warm_start_conflicts(dynamic(), dynamic("dynamic.tables.C1.width=9"))
    (conflict,) = warm_start_conflicts(dynamic(), dynamic("dynamic.tables.C2.default=1"))
    assert "dynamic.default of C2 was 0" in conflict
