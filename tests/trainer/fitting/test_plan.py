import pytest

from tests.trainer.jobs import make_job
from tests.trainer.live_export import CONFIG
from trainer.fitting.plan import plan_fit
from trainer.fitting.state import SavedState
from trainer.fitting.strategies import connect


def test_with_live_counts_only_a_new_model_takes_a_second_pass(tmp_path):
    job, cluster = make_job(tmp_path).model_copy(update={"config": CONFIG}), connect(CONFIG.training)
    cold = plan_fit(job, cluster, None).pace
    earlier = SavedState(settings={}, pace=cold, steps=cold.steps, rows=2000, least_deep_share=0.5)
    warm = plan_fit(job, cluster, earlier).pace
    assert [pace.steps * pace.batch_size / 2000 for pace in (cold, warm)] == pytest.approx([2, 1], abs=0.02)
