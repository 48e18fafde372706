"""A stock ExampleGen as the source of the logs. In the config:

data: {path: exported}
code: {example_gen: stock_example_gen.py:one_day}
"""

from datetime import datetime
from pathlib import Path

from tfx.components import CsvExampleGen
from tfx.proto.example_gen_pb2 import Input


def one_day(start: datetime, end: datetime) -> CsvExampleGen:
    """Reads `incoming/2026-03-01.csv`, beside this file."""
    split = Input.Split(name="all", pattern=f"{start:%Y-%m-%d}.csv")
    return CsvExampleGen(str(Path(__file__).parent / "incoming"), Input(splits=[split]))
