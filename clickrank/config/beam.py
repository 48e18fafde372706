"""The `beam` section: where the data steps run."""

from pydantic import Field

from clickrank.schema.section import Section


class BeamConfig(Section):
    """Where the data steps run."""

    workers: int | None = Field(None, ge=1, le=1024)
    """Local workers. The default is one for each core, up to 8."""
    processes: bool = False
    """Make the local workers processes rather than threads."""
    args: tuple[str, ...] = ()
    """Passed to Beam as they are, such as `--runner=FlinkRunner`."""
    chunk_mb: float = Field(16, gt=0, le=1024)
    """Size of the byte ranges in which large plain files are read."""
