"""The ledger, for those who change it."""

from clickrank.config import Config
from clickrank.releases.ledger import Ledger
from pipeline.runners.vertex.endpoint import deployer


def open_ledger(config: Config) -> Ledger:
    """With a Vertex endpoint in the config, its traffic follows each release and rollback."""
    return Ledger(config, deployer(config))
