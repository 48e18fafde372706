import pytest

from tests.simulation import feedback


@pytest.mark.parametrize("seed", [5], ids=lambda seed: feedback.draw(seed).kind)
def test_a_mishap_in_the_feedback_does_no_lasting_harm(seed):
    assert feedback.run(seed) == []
