"""The `dynamic` section: tables that grow with the ids."""

from clickrank.config.section import Section


class DynamicConfig(Section):
    """Tables that grow with the ids."""
