"""The `training` section: how the network is fitted."""

from clickrank.config.section import Section


class TrainingConfig(Section):
    """How the network is fitted."""

    seed: int = 0
    """Makes a CPU run repeatable."""
