import numpy as np
import pyarrow as pa
import pytest

from clickrank.config import load_config
from clickrank.config.continuity import code_changes
from clickrank.config.packed import packed, unpacked
from clickrank.config.remembered import remember
from clickrank.config.retraining import GateConfig
from clickrank.errors import ConfigError
from clickrank.judging.metrics.comparison import compare
from clickrank.judging.own_code import own_checks


def loaded(folder, text, key="model", helper="SIZE = 1\n"):
    (folder / "mine.py").write_text(text)
    (folder / "helper.py").write_text(helper)
    (folder / "c.yaml").write_text(
        f"workdir: work\ncode: {{{key}: {'[mine.f]' if key == 'gate_rules' else 'mine.f'}}}"
    )
    return load_config(str(folder / "c.yaml"))


def test_only_an_edit_that_can_change_the_function_forbids_a_warm_start(tmp_path):
    text = "from helper import SIZE\ndef f():\n    return SIZE\n"
    first = loaded(tmp_path, text)
    commented = loaded(tmp_path, f"# Why.\n{text}def other():\n    pass\n")
    assert commented.code.fingerprint("model") != first.code.fingerprint("model")
    assert code_changes(first, commented) == []
    assert code_changes(first, second := loaded(tmp_path, text, helper="SIZE = 2\n")) == [
        "code.model has changed"
    ]
    assert (first.code.function("model")(), second.code.function("model")()) == (1, 2)


def test_loading_runs_nothing_and_the_work_folder_keeps_the_text(tmp_path):
    remember(loaded(tmp_path, "raise SystemExit('ran')\n"))
    (tmp_path / "mine.py").unlink()
    with pytest.raises(ConfigError, match=r"mine.py:1: SystemExit: ran"):
        load_config(workdir=str(tmp_path / "work"), remembered=True).code.function("model").load()


def test_a_rule_holds_by_giving_a_reason(tmp_path):
    scored = pa.table(
        {name: np.array([0, 1], np.float32) for name in ("label", "candidate")} | {"weight": [1.0, 1.0]}
    )
    evaluation = compare(lambda: [scored], {}, GateConfig())
    config = loaded(tmp_path, "def f(x):\n    return f\"only {x['rows']} rows\"\n", "gate_rules")
    [check] = own_checks(evaluation, config.code)
    assert (check.passed, check.message) == (False, "The rule f holds the model: only 2 rows")
    with pytest.raises(ConfigError, match="must return the reason"):
        own_checks(evaluation, loaded(tmp_path, "def f(x):\n    return False\n", "gate_rules").code)


def test_the_config_of_a_thousand_columns_fits_one_argument():
    columns = ", ".join(f"{{name: feature_{at}, kind: categorical}}" for at in range(1000))
    text = load_config(sets=[f"data.columns=[{{name: y, kind: label}}, {columns}]"]).model_dump_json()
    assert len(packed(text)) < 20_000 < 128 << 10 < len(text) and unpacked(packed(text)) == text
