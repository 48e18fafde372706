"""One strict, typed config tree: loaded once, checked across sections, frozen."""

from clickrank.config.load import load_config
from clickrank.config.root import Config

__all__ = ["Config", "load_config"]
