"""The `vertex` section: running on Google Cloud."""

from clickrank.config.section import Section


class VertexConfig(Section):
    """Running on Google Cloud."""
