import shutil

import numpy as np
import pytest
import tensorflow as tf

from clickrank import progress, storage
from trainer.fitting.metrics_logger import MetricsLogger
from trainer.heads.click_metrics import ClickMetrics, GroupAuc

BATCH = {"label": tf.constant([0.0, 1, 0, 1]), "ids": tf.constant([[0], [0], [1], [1]])}
SCORES = tf.constant([0.1, 0.4, 0.6, 0.5])


class Lines(progress.Listener, list):
    def message(self, text):
        self.append(text)


@pytest.fixture
def lines():
    heard = Lines()
    with progress.listening(heard):
        yield heard


def train(logger, steps):
    for step in steps:
        logger.update(BATCH, SCORES, loss=float(step), gradient_norm=2.0 * step)
        logger.step_ended(step)
    logger.close()
    return [(point.step, point.values["loss"]) for point in logger.history]


def events(folder):
    (file,) = folder.iterdir()
    records = map(tf.compat.v1.Event.FromString, tf.data.TFRecordDataset(str(file)).as_numpy_iterator())
    return {(e.step, v.tag): tf.make_ndarray(v.tensor) for e in records for v in e.summary.value}


def test_it_logs_and_resets_every_n_steps_and_at_the_last(tmp_path, lines):
    logger = MetricsLogger("train", str(tmp_path), every=3, total_steps=7)
    assert train(logger, range(1, 8)) == [(3, 2), (6, 5), (7, 7)]
    values = logger.history[0].values
    assert values["gradient_norm"] == 4
    assert values["examples_per_second"] == pytest.approx(4 * values["steps_per_second"])
    assert len(lines) == 3
    assert lines[0].startswith("train step 3 of 7: loss 2.0000, ")
    assert "AUC 0.5000, calibration 0.800, gradient norm 4" in lines[0]


def test_it_can_reset_on_every_step(tmp_path):
    logger = MetricsLogger("train", str(tmp_path), every=3, reset_every_step=True)
    assert train(logger, range(1, 7)) == [(3, 3), (6, 6)]


def test_steps_may_resume_jump_and_stop_early(tmp_path):
    logger = MetricsLogger("train", str(tmp_path), every=10)
    logger.start(20)
    assert [bool(logger.step_ended(step)) for step in (24, 28, 32, 36)] == [False, False, True, False]
    assert logger.step_ended(36, last=True)
    assert logger.step_ended(36, last=True) is None


def test_each_split_has_a_stream_with_scalars_and_an_image(tmp_path):
    for split, step in (("train", 1), ("validation", 2)):
        logger = MetricsLogger(split, str(tmp_path), every=1, gauges=lambda at: {"learning_rate": at / 4})
        train(logger, [step])
        written = events(tmp_path / split)
        image = tf.io.decode_png(written.pop((step, "calibration_plot"))[2])
        assert image.shape == (240, 240, 3)
        assert {tag: float(v) for (_, tag), v in written.items()} == pytest.approx(logger.history[0].values)
        assert written[step, "learning_rate"] == step / 4


def test_a_stream_in_a_bucket_is_copied_there(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "copy_tree", lambda local, uri: shutil.copytree(local, tmp_path / uri[5:]))
    train(MetricsLogger("train", "gs://bucket/logs", every=1), [1])
    assert events(tmp_path / "bucket/logs/train")[1, "loss"] == 1


def test_it_is_silent_off_the_chief(tmp_path, lines):
    assert train(MetricsLogger("train", str(tmp_path), every=2, chief=False), [1, 2]) == [(2, 1.5)]
    assert not lines
    assert not list(tmp_path.iterdir())


def test_means_count_by_weight_and_padding_does_not_count(tmp_path):
    logger = MetricsLogger("validation", str(tmp_path), means=["loss"], chief=False)
    for weights, loss in (([1.0, 1, 0, 0], 1.0), ([3.0, 3, 0, 0], 5.0), ([0.0] * 4, np.nan)):
        logger.update(BATCH | {"weight": tf.constant(weights)}, SCORES, loss=loss)
    values = logger.log(1)
    assert (values["loss"], values["auc"]) == (4, 1)
    assert values["examples_per_second"] == pytest.approx(4 * values["steps_per_second"])


def test_a_nan_model_is_logged_as_nan(tmp_path):
    logger = MetricsLogger("train", str(tmp_path), means=["loss"])
    logger.update(BATCH, SCORES * np.nan, loss=np.nan)
    values = logger.log(1)
    assert np.isnan([values["loss"], values["calibration"]]).all()


def test_it_is_built_in_the_strategys_scope_and_compiles_under_xla(tmp_path):
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    made = []

    def metrics():
        made.extend([ClickMetrics(), GroupAuc("auc_by_site", lambda batch: batch["ids"][:, 0], 2)])
        return made

    logger = MetricsLogger("train", str(tmp_path), means=(), metrics=metrics, strategy=strategy)
    step = tf.function(lambda: logger.update(BATCH, SCORES), jit_compile=True, autograph=False)
    strategy.run(step)
    assert made[0].sums.distribute_strategy is strategy
    values = logger.log(1)
    assert (values["auc"], values["auc_by_site"], values["auc_by_site_worst"]) == (0.5, 0.5, 0)
    assert "auc" not in logger.log(2)
