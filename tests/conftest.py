import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import clickrank  # noqa: F401  (selects Keras 2 before any test imports TensorFlow)
from tests.command import finished_run

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--all-faults", action="store_true", help="Run all of tests/faults, not its quick cases."
    )


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time of their making, and each worker must collect the same ids."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CLICKRANK_TEST_DATA")
    if not folder:
        pytest.skip("CLICKRANK_TEST_DATA does not name the folder of real logs")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """One real run on generated logs. Copy its work folder before changing it."""
    from clickrank_app.synth import write_logs

    folder = tmp_path_factory.mktemp("released")
    write_logs(str(folder / "log.tsv"), 21_000)
    return finished_run(folder / "log.tsv", folder / "work", "--set", "gate.slices=[C9]")


@pytest.fixture(scope="session")
def kaggle_run(real_data, tmp_path_factory):
    return finished_run(real_data / "criteo_kaggle_137k.tsv.gz", tmp_path_factory.mktemp("kaggle") / "work")
