"""Small logs, and everything that the reader makes of them."""

import random
from collections import Counter
from typing import NamedTuple

import pyarrow as pa

from clickrank.config.data import DataConfig
from clickrank.logs import reader
from clickrank.logs.reader.log import read_file
from clickrank.schema.columns import CRITEO_COLUMNS

CRITEO_HEADER = [column.name for column in CRITEO_COLUMNS]
SHOP = [
    {"name": "click", "kind": "label"},
    {"name": "price", "kind": "dense"},
    {"name": "site_id", "kind": "categorical"},
]


class Read(NamedTuple):
    rows: list[dict]
    bad: list[tuple[int, str]]
    lines: int
    warnings: Counter

    def column(self, name):
        return [row[name] for row in self.rows]

    @property
    def bad_lines(self):
        return [line for line, _ in self.bad]


def read(path, columns=SHOP, *, need_label=True, scoring=False, chunk_bytes=1 << 20, via=reader, **settings):
    data = DataConfig(columns=columns, **settings)
    chunks = via.plan_chunks(str(path), data, need_label=need_label, scoring=scoring, chunk_bytes=chunk_bytes)
    rows, bad, lines, warnings = [], [], 0, Counter()
    for parsed in read_file(chunks, via.read_chunk):
        parsed.rows.validate(full=True)
        parsed.bad.validate(full=True)
        assert parsed.rows.schema == pa.schema(
            [f for f in reader.arrow_schema(data) if f in parsed.rows.schema]
        )
        rows += parsed.rows.to_pylist()
        bad += [(row["line"], row["reason"]) for row in parsed.bad.to_pylist()]
        lines += parsed.lines
        warnings.update(parsed.warnings)
    return Read(rows, bad, lines, warnings)


def save(folder, content, name="log"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def criteo_cells(rows, seed=0):
    draw = random.Random(seed)
    return [
        [
            str(draw.randint(0, 1)),
            *(str(draw.randint(-3, 5000)) if draw.random() < 0.8 else "" for _ in range(13)),
            *(f"{draw.getrandbits(32):08x}" if draw.random() < 0.8 else "" for _ in range(26)),
        ]
        for _ in range(rows)
    ]


def criteo_rows(cells):
    kinds = [int] + [float] * 13 + [str] * 26
    return [
        {
            name: kind(cell) if cell else None
            for name, kind, cell in zip(CRITEO_HEADER, kinds, row, strict=True)
        }
        for row in cells
    ]


def joined(cells, delimiter="\t", end="\n"):
    return "".join(delimiter.join(row) + end for row in cells)
