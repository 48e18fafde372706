import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import clickrank  # noqa: F401  (selects Keras 2 before any test imports TensorFlow)

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CLICKRANK_TEST_DATA")
    if not folder:
        pytest.skip("CLICKRANK_TEST_DATA does not name the folder of real logs")
    return Path(folder).resolve()
