from tests.cloud.fixtures import bucket, cli, cloud_config, config_file, vertex  # noqa: F401
