"""What a work folder saves, and how `adopt` and `rollback` override the user's file."""

import shutil
from pathlib import Path

import pytest
import yaml

from clickrank.config import load_config
from clickrank.config.load import preset_names
from clickrank.config.recipes import with_recipe, with_values
from clickrank.config.remembered import in_force, open_config, record_changes, remember, remembered_config
from clickrank.errors import ConfigError

COLUMNS = "data: {columns: [{name: y, kind: label}, {name: a, kind: dense}, {name: tab, kind: ignore}]}\n"
FORMATS = Path(__file__).parents[2] / "formats"


class Project:
    def __init__(self, folder):
        self.file, self.work = folder / "config.yaml", str(folder / "work")

    def write(self, text):
        self.file.write_text(f"workdir: work\n{COLUMNS}{text}")

    def release(self, *sets, file=True):
        config = open_config(str(self.file) if file else None, workdir=self.work, sets=sets)
        remember(config)
        return config

    def adopt(self, *sets):
        current = remembered_config(self.work)
        wanted = with_recipe(current, open_config(workdir=self.work, sets=sets))
        return record_changes(current, wanted, "adopt 1")

    def seeds(self):
        """For a run with the file, and for one without."""
        return open_config(str(self.file)).training.seed, remembered_config(self.work).training.seed

    def saved(self):
        return yaml.safe_load(Path(self.work, "config.yaml").read_text())


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("training: {seed: 1, anneal: 0.3}")
    project.release()
    return project


def test_only_what_the_user_set_is_saved_even_where_it_is_the_default(project):
    project.release("model.dcn.layers=3", "gate.override=why", "window.as_of=day_3")
    saved = project.saved()
    assert set(saved) == {"format_version", "workdir", "origins", "data", "training", "model"}
    assert (saved["training"], saved["model"]) == ({"seed": 1, "anneal": 0.3}, {"dcn": {"layers": 3}})


def test_a_recorded_change_overrides_the_file_until_the_file_changes_that_key(project):
    project.adopt("training.seed=2", "training.epochs=4")
    project.write("training: {seed: 1, anneal: 0.1}")
    config = project.release()
    assert (config.training.seed, config.training.epochs, config.training.anneal) == (2, 4, 0.1)
    assert config.origins.by_source()["adopt 1"] == ["training.seed", "training.epochs"]
    assert project.saved()["training"] == {"seed": 1, "anneal": 0.1}
    for seed in (3, 1):  # It does not come back when the file does.
        project.write(f"training: {{seed: {seed}}}")
        assert project.release().training.epochs == 4
        assert project.seeds() == (seed, seed)


def test_set_wins_and_is_remembered_only_for_runs_without_a_file(project):
    project.adopt("training.seed=2")
    assert project.release("training.seed=7").origins.by_source()["the command line"][-1] == "training.seed"
    assert project.seeds() == (2, 7)
    project.release(file=False)
    assert project.seeds() == (2, 7)
    project.release()
    assert project.seeds() == (2, 2)
    project.release("training.seed=1")  # The file's own value ends the change.
    assert project.seeds() == (1, 1)


def test_a_change_after_a_remembered_set_holds_with_and_without_the_file(project):
    project.release("training.seed=7")
    project.adopt("training.seed=2")
    assert project.seeds() == (2, 2)
    assert open_config(workdir=project.work, remembered=False).training.seed == 2


def test_taking_a_change_back_leaves_nothing_recorded(project):
    project.adopt("training.seed=2")
    project.adopt("training.seed=1")
    assert not open_config(str(project.file)).origins.recorded


def test_a_compiled_config_follows_changes_that_were_recorded_later(project):
    project.adopt("training.seed=2")
    compiled = open_config(str(project.file))
    project.adopt("training.seed=1", "training.epochs=4")
    now = in_force(type(compiled).model_validate_json(compiled.model_dump_json()))
    assert (now.training.seed, now.training.epochs) == (1, 4) and in_force(now) == now


@pytest.mark.parametrize(
    "sets",
    [
        ["data.columns.tab.kind=categorical", "data.columns.new.kind=dense", "features.columns.tab.top_k=9"],
        ["training.dense_optimizer.name=ftrl", "training.dense_optimizer.l1=2"],
        ["training.validation.patience=null", "model.top_mlp=[8, 1]"],
        *([f"preset={name}"] for name in ("dlrm", "dynamic", "ftrl")),
    ],
)
def test_any_kind_of_change_is_applied_whole_and_taken_back_whole(project, sets):
    before, wanted = (load_config(str(project.file), sets=given) for given in ([], sets))
    record_changes(before, wanted, "adopt 1")
    assert project.release() == remembered_config(project.work) == wanted
    assert load_config(workdir=project.work, remembered=True) == before
    record_changes(remembered_config(project.work), before, "the rollback to version 1")
    assert project.release() == before


def test_the_file_may_name_an_adopted_column_and_a_clash_names_the_ledger(project):
    project.adopt("data.columns.tab.kind=categorical")
    project.write("gate: {slices: [tab]}")
    assert project.release().gate.slices == ("tab",)
    project.adopt("features.columns.tab.top_k=9")
    with pytest.raises(ConfigError, match=r"ledger overrides .*features\.columns\.tab \(adopt 1\)"):
        project.release("data.columns.tab.kind=slice")


@pytest.mark.parametrize("preset", preset_names())
def test_a_config_that_a_program_has_changed_is_saved_as_it_is(tmp_path, preset):
    values = {"features.categorical.min_count": 1, "training.dense_optimizer.name": "rmsprop"}
    remember(config := with_values(load_config(preset=preset, workdir=str(tmp_path)), values))
    assert remembered_config(str(tmp_path)) == config


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_value_that_was_its_releases_default_counts_as_not_set(tmp_path, version):
    text = (FORMATS / f"version_{version}/config.yaml").read_text()
    text = text.replace("learning_rate: 0.03", "learning_rate: 0.5").replace("name: adam", "name: nadam")
    (tmp_path / "config.yaml").write_text(text.replace("vertex: null", "vertex: {region: us-central1}"))
    remember(before := remembered_config(str(tmp_path)))
    saved = yaml.safe_load((tmp_path / "config.yaml").read_text())
    assert saved["training"] == {
        "dense_optimizer": {"name": "nadam", "learning_rate": 0.004},
        "embedding_optimizer": {"learning_rate": 0.5},
    }
    assert saved["model"] == {"embedding_dim": 4, "bottom_mlp": [4], "top_mlp": [8, 1]}
    assert saved["data"]["columns"][0] == {"name": "click", "kind": "label"}
    assert not {"checks", "serving", "dynamic", "release"} & set(saved) and saved["vertex"] == {}
    assert remembered_config(str(tmp_path)) == before


def test_a_users_copy_of_the_saved_config_is_their_file(project, tmp_path):
    shutil.copy(f"{project.work}/config.yaml", copy := tmp_path / "copy.yaml")
    copy.write_text(copy.read_text().replace("workdir: .", "workdir: work"))
    assert load_config(str(copy)).origins.file == str(copy)
