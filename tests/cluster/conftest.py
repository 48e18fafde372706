"""These tests need real servers, which `make check-cluster` installs. `make test` leaves them out."""

import pytest

from tests.cloud.services import Minio


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server
