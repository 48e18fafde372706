"""The `model` section: the shape of the network."""

from clickrank.config.section import Section


class ModelConfig(Section):
    """The shape of the network."""
