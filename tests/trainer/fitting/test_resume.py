import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from clickrank.runs.training_job import TrainingResult
from tests.trainer.jobs import MULTI_HOT, make_job, make_rows, make_spec, scores
from trainer.fitting.train import train

UNSEEN = make_rows(make_spec(MULTI_HOT), 200, seed=1)
TRAINING = {
    "epochs": 2,
    "checkpoint_interval": 20,
    "log_interval": 20,
    "shuffle_rows": 1000,
    "embedding_optimizer": {"name": "adam"},
    "linear_optimizer": {"name": "ftrl"},
}
WITHOUT_TFX = """
import runpy, sys
sys.modules.update(dict.fromkeys(["tfx", "tfx_bsl", "tensorflow_transform", "apache_beam"]))
runpy.run_module("trainer", run_name="__main__")
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    job = make_job(tmp_path_factory.mktemp("whole"), columns=MULTI_HOT, training=TRAINING)
    return job, train(job), scores(job, UNSEEN)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("damaged", "step"),
    [
        (["120/model.data-00000-of-00001"], 100),
        (["120/progress.json", "100/model.index"], None),
    ],
)
def test_a_damaged_checkpoint_is_passed_over_and_the_model_is_the_same(tmp_path, finished, damaged, step):
    whole, result, expected = finished
    folder = Path(shutil.copytree(f"{whole.output_dir}/checkpoints", tmp_path / "checkpoints"))
    assert sorted(path.name for path in folder.iterdir()) == ["100", "120"]
    for name in damaged:
        cut_short(folder / name)
    job = whole.model_copy(update={"output_dir": str(tmp_path)})
    resumed = train(job)
    assert resumed.resumed_from_step == step
    assert [point.step for point in resumed.history] == [point.step for point in result.history]
    np.testing.assert_array_equal(scores(job, UNSEEN), expected)


def test_training_runs_without_tfx_and_survives_a_kill(tmp_path, finished):
    whole, _, expected = finished
    job = whole.model_copy(update={"output_dir": str(tmp_path / "out")})
    job.save(str(tmp_path / "job.json"))
    command = [sys.executable, "-c", WITHOUT_TFX, "--job", str(tmp_path / "job.json")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        # The checkpoint of step 40 follows this line at once.
        assert any(line.startswith("train step 40 ") for line in process.stderr)
        process.send_signal(signal.SIGKILL)
    assert not Path(job.output_dir, "result.json").exists()
    assert train(job).resumed_from_step >= 20
    assert TrainingResult.load(f"{job.output_dir}/result.json").steps == 125
    np.testing.assert_array_equal(scores(job, UNSEEN), expected)


def test_a_missing_job_is_a_plain_error(tmp_path):
    command = [sys.executable, "-m", "trainer", "--job", str(tmp_path / "none.json")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no such file" in done.stderr
