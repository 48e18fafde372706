import numpy as np
import pytest

from clickrank.config import load_config
from clickrank.logs.reader import read_log
from clickrank.runs.lifecycle import summaries
from clickrank.storage.workdir import Workdir
from tests.command import finished_run
from transforms.scorer import Scorer


@pytest.fixture(scope="module")
def run(real_data, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("dynamic") / "work"
    return finished_run(real_data / "criteo_kaggle_137k.tsv.gz", workdir, "--preset", "dynamic")


def test_the_preset_releases_a_good_model_with_no_vocabulary(run):
    assert run.result["status"] == "released"
    assert run.result["metrics"]["auc"] >= 0.755
    (summary,) = summaries(Workdir(str(run.workdir)))
    assert len(summary.training.dynamic_tables) == 26
    assert not list(run.workdir.rglob("keys-*.npy"))


def test_two_loads_of_the_release_give_the_same_scores(run, real_data):
    # From another data set, so nearly every id is unknown.
    strangers = next(read_log(str(real_data / "criteo_terabyte_10k.tsv.gz"), load_config().data)).rows
    known = next(read_log(str(run.data), load_config().data)).rows
    first, second = Scorer(run.result["model_dir"]), Scorer(run.result["model_dir"])
    before = first.score(known)
    np.testing.assert_array_equal(first.score(strangers), second.score(strangers))
    np.testing.assert_array_equal(first.score(known), before)
    np.testing.assert_array_equal(second.score(known), before)
