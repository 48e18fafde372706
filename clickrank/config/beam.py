"""The `beam` section: where the data steps run."""

import re

from pydantic import Field, field_validator

from clickrank.schema.section import Section


class BeamConfig(Section):
    """Where the data steps run."""

    workers: int | None = Field(None, ge=1, le=1024)
    """Local workers. The default is one for each core, up to 8."""
    processes: bool = False
    """Make the local workers processes rather than threads."""
    dask: str | None = None
    """A Dask scheduler, such as `tcp://HOST:8786`, whose workers then run the data steps and `score`."""
    args: tuple[str, ...] = ()
    """Passed to Beam as they are, such as `--runner=FlinkRunner`."""
    chunk_mb: float = Field(32, gt=0, le=1024)
    """Size of the byte ranges in which large plain files are read."""

    @property
    def chunk_bytes(self) -> int:
        return max(int(self.chunk_mb * (1 << 20)), 1)

    @field_validator("dask")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"(tcp|tls|ws|wss)://[^\s/]+:\d{1,5}", address):
            raise ValueError("must be a scheduler's address, such as tcp://HOST:8786")
        return address
