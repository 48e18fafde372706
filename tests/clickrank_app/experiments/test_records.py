"""Keeping, listing, sending and adopting experiments. Nothing here trains."""

import json

import mlflow
import pytest

from clickrank.config import load_config
from clickrank.config.recipes import with_values
from clickrank.config.remembered import remember, remembered_config
from clickrank.errors import InputError
from clickrank.storage.locks import BusyError, exclusive
from clickrank.storage.workdir import Workdir
from clickrank_app.experiments import mlflow_runs, output, record, tuned_config
from clickrank_app.experiments.adoption import adopt
from clickrank_app.experiments.record import Experiment
from tests.clickrank.judging.scored_rows import evaluate, sigmoid, world
from tests.command import clickrank

RANDOM, LOGITS, LABELS = world(2000)
GOOD, POOR = sigmoid(LOGITS), sigmoid(LOGITS + RANDOM.normal(0, 1, 2000))


@pytest.fixture
def config(tmp_path):
    config = load_config(workdir=f"{tmp_path}/work", sets=["release.webhook=http://localhost/secret"])
    remember(config)
    return config


def saved(config, values, verdict="better", scores=(GOOD, POOR)):
    sides = {"candidate": with_values(config, values), "baseline": config, "baseline_name": "version 1"}
    found = {"verdict": verdict, "reasons": ["Why."], "evaluation": scores and evaluate(LABELS, *scores)}
    return record.save(Experiment(**sides, **found, periods=["day_2"], seeds=1), Workdir(config.workdir))


def test_they_are_numbered_and_kept_without_the_webhook(config, tmp_path):
    first, second = saved(config, {"training.seed": 1}), saved(config, {"training.epochs": 2}, "worse", None)
    assert [(one.id, one.exit_code) for one in (first, second)] == [(1, 0), (2, 3)]
    listed = json.loads(clickrank("experiments", "--workdir", config.workdir, "--json").stdout)
    assert listed == [first.as_json(), second.as_json()]
    assert not any(b"/secret" in path.read_bytes() for path in tmp_path.glob("work/*/*.json"))
    with pytest.raises(InputError, match=r"no experiment 3 .* 1, 2"):
        record.load(Workdir(config.workdir), 3)


def test_a_name_stays_text_on_the_page_and_in_the_terminal(config, capsys):
    name = "<img>[red]"
    columns = [*config.model_dump()["data"]["columns"], {"name": name, "kind": "dense"}]
    both = [saved(config, {"data.columns": columns}), saved(config, {}, "worse", None)]
    assert "<img>" not in output.page(both)
    assert "&lt;img&gt;[red]" in output.page(both)
    output.print_list(both)
    output.print_result(both[0])
    assert capsys.readouterr().out.count(name) == 2


def test_each_goes_to_mlflow_once(config, tmp_path):
    uri, first = (tmp_path / "mlruns").as_uri(), saved(config, {"training.epochs": 2})
    assert mlflow_runs.send([first], uri) == [1]
    assert mlflow_runs.send([first, saved(config, {}, "worse", None)], uri) == [2]
    client = mlflow.MlflowClient(uri)
    [run] = client.search_runs([client.get_experiment_by_name(config.name).experiment_id], "metrics.auc > 0")
    assert (run.data.params, run.data.tags["verdict"]) == ({"training.epochs": "2.0"}, "better")
    assert run.data.metrics["difference.auc.low"] == first.evaluation.overall.auc_change.low


def test_a_deleted_mlflow_experiment_stays_deleted_and_gets_a_successor(config, tmp_path):
    uri, experiments = (tmp_path / "mlruns").as_uri(), [saved(config, {})]
    mlflow_runs.send(experiments, uri)
    client = mlflow.MlflowClient(uri)
    client.delete_experiment(client.get_experiment_by_name(config.name).experiment_id)
    assert [mlflow_runs.send(experiments, uri) for _ in range(2)] == [[1], []]
    assert {found.name for found in client.search_experiments()} - {"Default"} == {f"{config.name}-2"}


def test_adopt_records_the_training_config_and_says_what_changed(config):
    saved(config, {"training.epochs": 2, "gate.min_auc": 0.1})
    for said in ("training.epochs: null -> 2.0", "in force already"):
        assert said in clickrank("adopt", 1, "--workdir", config.workdir).stdout
        assert remembered_config(config.workdir) == with_values(config, {"training.epochs": 2})


def test_adopt_warns_of_a_worse_recipe_and_of_what_it_undoes(config):
    experiment = saved(config, {"training.epochs": 2}, "worse")
    remember(with_values(config, {"training.anneal": 0.1}))
    worse, undone = adopt(experiment, Workdir(config.workdir)).notes
    assert "found these settings worse" in worse
    assert undone.endswith("training.anneal.")


def test_adopt_spares_a_run_at_work_and_the_users_own_file(config, tmp_path):
    experiment, folder = saved(config, {"training.epochs": 2}), Workdir(config.workdir)
    with exclusive(config.workdir), pytest.raises(BusyError):
        adopt(experiment, folder)
    (own := tmp_path / "work/config.yaml").write_text("workdir: .  # mine\n")
    done = adopt(experiment, folder)
    assert [change.key for change in done.changes] == ["training.epochs"]
    assert remembered_config(config.workdir).training.epochs == 2
    assert own.read_text() == "workdir: .  # mine\n"


def test_a_tuned_config_takes_only_a_winner_that_holds_up(config, tmp_path):
    values = {"training.dense_optimizer.learning_rate": 0.01, "model.top_mlp": [32, 1]}
    assert tuned_config.tuned(config, saved(config, values, "cannot tell", (POOR, GOOD))) == config
    chosen = tuned_config.tuned(config, saved(config, values))
    (tmp_path / "tuned.yaml").write_text(tuned_config.config_text(chosen, config, ["Two\nlines."]))
    assert load_config(str(tmp_path / "tuned.yaml")) == chosen == with_values(config, values)
