from tests.cloud.fixtures import bucket  # noqa: F401
