"""Chooses the platform that a config asks for."""

from clickrank.config import Config
from components.platform import Platform, load_platform


def platform_name(config: Config) -> str:
    return (
        "pipeline.runners.vertex.platform.VertexPlatform" if config.vertex else "components.platform.Platform"
    )


def open_platform(config: Config) -> Platform:
    return load_platform(platform_name(config), config)
