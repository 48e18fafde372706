import os
from pathlib import Path

import pytest

from clickrank.config import Config, load_config
from clickrank.config.recipes import differences, with_values
from clickrank.errors import ConfigError
from clickrank.releases.ledger import Ledger
from clickrank.storage import store
from clickrank_app.experiments.scratch import open_scratch
from clickrank_app.experiments.sides import against_live, outside_the_recipe
from tests.clickrank.releases.fake_releases import candidate


@pytest.fixture
def config(tmp_path):
    return load_config(workdir=f"{tmp_path}/work", data="/logs")


def changes(sides):
    return list(map(str, differences(sides.baseline, sides.candidate)))


def test_the_baseline_is_the_live_models_recipe_with_the_changes_logs(config, tmp_path):
    change = with_values(config, {"training.seed": 2, "data.max_bad_fraction": 0.5})
    assert changes(against_live(change, config)) == ["training.seed: 0 -> 2"]
    assert outside_the_recipe(change, config) == ["data.max_bad_fraction"]
    (empty := tmp_path / "empty").mkdir()
    ledger = Ledger(config)
    live = ledger.push(candidate(ledger, "a"))
    ledger.archive(live).fill(*[str(empty)] * 3, Config(training={"seed": 7}, data={"path": "/moved"}))
    sides = against_live(change, config)
    assert (sides.baseline_name, sides.baseline.data.path) == ("version 1", "/logs")
    assert "training.seed: 7 -> 2" in changes(sides)


def test_sides_that_would_be_judged_on_other_rows_are_refused(config):
    with pytest.raises(ConfigError, match=r"window.period is 1h, and day in the config without --set"):
        against_live(with_values(config, {"window.period": "1h"}), config)


def test_a_scratch_folder_links_whole_entries_and_calls_nobody(config, tmp_path):
    days = tmp_path / "work/store/days"
    for folder in (days / "whole", days / "half", tmp_path / "work/runs/1"):
        folder.mkdir(parents=True)
        (folder / "part").write_text("rows")
    store.seal(str(days / "whole"))
    loud = with_values(config, {"release.webhook": "http://localhost/x", "release.serving_dir": "/served"})
    with open_scratch(config.workdir) as scratch:
        scratch.link_store("days")
        assert os.listdir(f"{scratch.folder}/store/days") == ["whole"]
        assert Path(scratch.folder, "store/days/whole/part").samefile(days / "whole/part")
        assert scratch.config(loud) == with_values(config, {"workdir": scratch.folder})
    assert os.listdir(days.parent) == ["days"]


def test_the_scratch_folder_of_a_killed_command_goes_and_one_at_work_stays(config, tmp_path):
    (tmp_path / "work/runs/1").mkdir(parents=True)
    (killed := tmp_path / "work/store/clickrank-scratch-abcd1234").mkdir(parents=True)
    with open_scratch(config.workdir) as working:
        for folder in (killed, working.folder):
            os.utime(folder, (0, 0))
        with open_scratch(config.workdir):
            assert (killed.exists(), os.path.exists(working.folder)) == (False, True)
