"""The `serving` section: limits and batching of `clickrank serve`."""

from clickrank.config.section import Section


class ServingConfig(Section):
    """Limits and batching of `clickrank serve`."""
