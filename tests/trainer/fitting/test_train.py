from pathlib import Path

import numpy as np
import pytest

from clickrank import progress, storage
from clickrank.errors import ClickrankError, ConfigError, DataError, HeldError
from clickrank.runs.training_job import TrainingResult
from tests.cloud.fixtures import bucket  # noqa: F401
from tests.trainer.jobs import make_job, make_rows, make_spec, scores
from trainer.fitting.pieces import Piece
from trainer.fitting.train import train

SPEC = make_spec()
UNSEEN = make_rows(SPEC, 4000, seed=1)
LINEAR = {"deep": False}


class Messages(progress.Listener):
    def __init__(self):
        self.lines = []

    def message(self, text):
        self.lines.append(text)


def test_the_seed_alone_decides_the_model(tmp_path):
    found = []
    for at, training in enumerate([{"seed": 1}, {"seed": 1, "steps_per_execution": 3}, {"seed": 2}]):
        job = make_job(tmp_path / str(at), training=training)
        train(job)
        found.append(scores(job, UNSEEN))
    np.testing.assert_array_equal(found[0], found[1])
    assert not np.allclose(found[0], found[2], atol=1e-4)


def test_the_result_and_the_logs_tell_what_happened(tmp_path):
    training = {"batch_size": 100, "epochs": 1.25, "log_interval": 10, "auc_by": ["site"]}
    job, heard = make_job(tmp_path, training=training | {"validation": {"fraction": 0.2}}), Messages()
    with progress.listening(heard):
        result = train(job)
    assert TrainingResult.load(f"{job.output_dir}/result.json") == result
    assert (result.steps, result.examples, result.carried_over) == (20, 2000, None)
    logged = {
        split: [p.step for p in result.history if p.split == split] for split in ("train", "validation")
    }
    assert logged == {"train": [10, 20], "validation": [4, 8, 12, 16, 20]}
    assert {"loss", "gradient_norm", "learning_rate", "auc_by/site"} <= set(result.history[-1].values)
    assert sum(line.startswith("train step") for line in heard.lines) == 2
    assert storage.children(f"{job.output_dir}/tensorboard") == ["train", "validation"]
    assert storage.children(job.output_dir) == ["result.json", "state", "tensorboard"]


def test_down_sampling_is_corrected_in_the_scorer(tmp_path):
    rows, unseen = (make_rows(SPEC, 20_000, seed, log_odds=-3) for seed in (0, 1))
    job = make_job(tmp_path, rows=rows, training={"negative_sampling_rate": 0.2, "epochs": 1})
    assert train(job).examples < 7000
    assert scores(job, unseen).mean() == pytest.approx(unseen["label"].mean(), rel=0.1)


def test_weights_count_whatever_their_unit(tmp_path):
    rows = make_rows(SPEC, 2000)
    rows["label"][::2], rows["weight"][::2] = 1, 0
    found = []
    for unit in (1, 1024):
        job = make_job(tmp_path / str(unit), rows=rows | {"weight": rows["weight"] * unit}, model=LINEAR)
        train(job)
        found.append(scores(job, UNSEEN))
    np.testing.assert_allclose(*found, atol=1e-5)
    assert found[0].mean() == pytest.approx(UNSEEN["label"].mean(), abs=0.05)


def test_l1_s_zeros_are_counted(tmp_path):
    optimizer = {"name": "ftrl", "l1": 5}
    result = train(make_job(tmp_path, model=LINEAR, training={"linear_optimizer": optimizer}))
    zeros, total = result.zero_weights["linear"]
    assert 0 < zeros < total == 12 + 41 + 5 + 2 + 1


def test_early_stopping_exports_the_best_weights(tmp_path):
    rows = make_rows(SPEC, 200)
    training = {"epochs": 300, "anneal": 0, "learning_rate": 0.05, "feature_dropout": 0}
    training["validation"] = {"fraction": 0.3, "interval": 10, "patience": 2}
    job = make_job(tmp_path, rows=rows, model={"linear": False}, training=training)
    result = train(job)
    losses = [point.values["log_loss"] for point in result.history if point.split == "validation"]
    assert result.stopped_early
    assert np.argmin(losses) == len(losses) - 3
    held = {name: column[:60] for name, column in rows.items()}
    likelihoods = np.abs(1 - held["label"] - scores(job, held))
    assert -np.log(likelihoods).mean() == pytest.approx(min(losses), abs=1e-5)


def test_a_nan_stops_training_and_leaves_no_model(tmp_path):
    job = make_job(tmp_path, training={"dense_optimizer": {"name": "sgd", "learning_rate": 1e30}})
    with pytest.raises(HeldError, match=r"NaN or infinite between steps 1 and \d+\. Lower training.learning"):
        train(job)
    assert storage.children(job.output_dir) == ["tensorboard"]


def test_an_error_in_the_input_thread_keeps_its_message(tmp_path, monkeypatch):
    def read(piece, columns=None, original=Piece.read):
        if columns is None:
            raise ClickrankError("the disk is gone")
        return original(piece, columns)

    monkeypatch.setattr(Piece, "read", read)
    with pytest.raises(ClickrankError, match=r"^the disk is gone$"):
        train(make_job(tmp_path, model=LINEAR))


def test_a_model_that_cannot_fit_is_refused_before_it_is_built(tmp_path):
    huge = SPEC.model_copy(deep=True)
    huge.table("ad").rows = 2_000_000_000
    job = make_job(tmp_path, spec=huge, rows=make_rows(SPEC, 10), model={"embedding_dim": 4096})
    with pytest.raises(ConfigError, match=r"need about 6\.11e\+04 GB .* 'ad', with 2,000,000,000 rows"):
        train(job)
    with pytest.raises(ConfigError, match=r"training\.memory_limit_gb is 1e-06 GB"):
        train(make_job(tmp_path, training={"memory_limit_gb": 1e-6}))


def test_no_rows_is_an_error_and_one_row_trains(tmp_path):
    job = make_job(
        tmp_path, rows=make_rows(SPEC, 1), model=LINEAR, training={"validation": {"fraction": 0.5}}
    )
    assert train(job).batch_size == 1
    with pytest.raises(DataError, match="0 training rows"):
        train(job.model_copy(update={"shards": []}))


@pytest.mark.usefixtures("bucket")
def test_a_job_may_live_in_a_bucket(tmp_path):
    local = make_job(tmp_path, model=LINEAR, training={"checkpoint_interval": 50})
    storage.copy_tree(str(tmp_path), "gs://bucket/job")
    remote = local.model_validate_json(local.model_dump_json().replace(str(tmp_path), "gs://bucket/job"))
    train(remote)
    before = scores(remote, UNSEEN)
    assert train(remote).resumed_from_step == 150
    np.testing.assert_array_equal(scores(remote, UNSEEN), before)
    assert not Path(local.output_dir).exists()
