"""A short soak. `make soak` runs the long one."""

from tests.soak.life import noise_is_released, soak
from tests.soak.world import MISHAPS


def test_each_mishap_once(tmp_path):
    tally = soak(tmp_path, 0, len(MISHAPS))
    assert tally.broken == []
    assert (len(tally.mishaps), tally.clean_holds) == (len(MISHAPS), 0)
    assert tally.releases > len(MISHAPS)


def test_noise_is_not_released(tmp_path):
    assert not any(noise_is_released(tmp_path / str(seed), seed) for seed in range(28))
