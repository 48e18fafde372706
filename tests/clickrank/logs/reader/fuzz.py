"""Seeded fuzzing of the log reader: `make fuzz`, or `python -m tests.clickrank.logs.reader.fuzz --help`.

Each seed makes one input. The reader must give rows or a `DataError`, within the caps on memory and time;
must give the same result however the file is cut; and must give every row that the damage did not touch.
"""

import argparse
import contextlib
import csv
import faulthandler
import gzip
import io
import json
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from unittest import mock

import pyarrow as pa

from clickrank.config.data import DataConfig
from clickrank.errors import DataError
from clickrank.logs import reader
from clickrank.logs.reader import text
from tests.clickrank.logs.reader.logs import read

MEMORY_BYTES = 2 << 30
CPU_SECONDS_AN_INPUT = 10
COLUMNS = [
    {"name": "id", "kind": "key"},
    {"name": "click", "kind": "label"},
    {"name": "price", "kind": "dense"},
    {"name": "site", "kind": "categorical"},
    {"name": "tags", "kind": "multi_hot", "separator": "|"},
    {"name": "likes", "kind": "multi_hot", "separator": "|", "weight_separator": ":"},
    {"name": "photo", "kind": "dense", "width": 2, "separator": "|"},
    {"name": "at", "kind": "time", "zone": "America/New_York"},
]
NAMES = [column["name"] for column in COLUMNS]
WORDS = ["a", "b c", "é", "東京", "x,y", 'say "hi"', "it's", "p;q", "😀", "back\\slash", "two\nlines", "[z]"]
PIECES = [
    *(bytes([byte]) for byte in b',,\n\n""\t\r;| 019a.\0\xff#[]{}()\':\\-+eT/\x01\x1d\x1a'),
    *(b"\r\n", b"NA", b"inf", b"NaN", b"True", b"null", b"1e-07", b"1e999", b"...", b"\\ud83d", b"np.int64("),
    *(b"2026-03-08 02:30", b"0000-00-00", b"9999-12-31", b"9" * 30, b"00000", b'{"id":', b"sep=", b":float"),
    *("\ufeff".encode(), "é".encode(), "٣".encode(), b"\xed\xa0\x80", b"[" * 300, b"," * 300),
]
STARTS = [b"", b"", b"\xff\xfe", b"\x1f\x8b", b"PAR1", b"ORC", b"1 |a ", b"1 3:1 ", b'{"click":1,"site":']
SETTINGS = {
    "header": [True, False],
    "skip_lines": [0, 1, 3],
    "short_rows": ["pad"],
    "index_column": [True, False],
    "labelled": [True, False],
    "quotes": [False],
    "decimal": [",", "."],
    "delimiter": [" ", ",", "\t", "\\", "]"],
    "encoding": ["cp1252", "utf-16", "shift_jis"],
    "format": ["text", "jsonl"],
}


def _row(draw, number):
    """What the reader must give, and the values that are written."""
    tags = draw.sample(WORDS[:-2], draw.randint(0, 3))
    likes = {str(draw.randrange(99)): draw.randrange(9) / 4 for _ in range(draw.randint(0, 3))}
    row = {
        "id": f"row{number}x",
        "click": draw.randint(0, 1),
        "price": draw.choice([None, draw.randint(-99, 99) / 4]),
        "site": draw.choice([None, *WORDS]),
        "tags": tags,
        "likes": list(likes),
        "likes:weights": list(likes.values()),
        "photo": [draw.randrange(9) / 2, 1.5],
    }
    written = {name: row.get(name) for name in NAMES} | {
        "tags": draw.choice([json.dumps, repr, "|".join])(tags),
        "likes": draw.choice([json.dumps(likes), "|".join(f"{k}:{w}" for k, w in likes.items())]),
        "photo": draw.choice(["{}|{}", "[{} {}]", "{{{},{}}}"]).format(*row["photo"]),
        "at": draw.choice(["2026-03-08 02:30", "1772366400", "2026-03-01T12:00:00Z"]),
    }
    return row, written


def _writer(draw):
    """The top of a file, and a function from a row's values to its bytes."""
    end = draw.choice(["\n", "\r\n"])
    if draw.random() < 0.25:
        ascii_only = draw.random() < 0.5
        return b"", lambda values: (json.dumps(values, ensure_ascii=ascii_only) + end).encode()
    dialect = {"delimiter": draw.choice(",;\t"), "quoting": draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}

    def write(values):
        out = io.StringIO()
        csv.writer(out, lineterminator=end, **dialect).writerow(values.values())
        return out.getvalue().encode()

    return write(dict(zip(NAMES, NAMES, strict=True))), write


def _damaged(draw, content):
    for _ in range(draw.choice([1, 1, 2, 5])):
        at = draw.randint(0, len(content))
        piece = (
            draw.randbytes(2) if draw.random() < 0.1 else b"".join(draw.choices(PIECES, k=draw.randint(0, 3)))
        )
        content = content[:at] + piece + content[at + draw.choice([0, 0, 1, 3, 20]) :]
    return content


def _no_row_is_lost(draw, path):
    top, write = _writer(draw)
    rows = [_row(draw, number) for number in range(draw.randint(8, 40))]
    lines = [write(written) for _, written in rows]
    hit = set(draw.sample(range(4, len(rows)), draw.randint(0, 3)))
    for at in hit:
        lines[at] = _damaged(draw, lines[at][:-1]) + b"\n"
    content = top + b"".join(lines)
    path.write_bytes(content)
    try:
        result = read(path, COLUMNS)
    except DataError:
        assert hit, "a clean file was refused"
        return
    assert result.lines == content.count(b"\n"), "lines were not accounted for"
    found = [{name: row[name] for name in rows[0][0]} for row in result.rows]
    # A damaged row may open a quote that a later one closes. The rows between are then inside that record.
    opens_a_quote = top and any(lines[at].count(b'"') for at in hit)
    for at, (row, _) in enumerate(rows):
        if at not in hit and row not in found:
            reported = result.bad or row["id"] in str(result.rows)
            assert opens_a_quote and at > min(hit) and reported, f"{row['id']} was lost or misread"
    assert len(result.rows) + len(result.bad) >= len(rows) or opens_a_quote, "a damaged row was dropped"
    with mock.patch.object(text, "BLOCK_BYTES", draw.randint(300, 3000)):
        again = read(path, COLUMNS, chunk_bytes=draw.choice([draw.randint(500, 3000), 1 << 20]))
    assert str(again[:3]) == str(result[:3]), "the cuts changed the result"


def _any_bytes_are_answered(draw, path):
    top, write = _writer(draw)
    content = draw.choice([top, b""]) + b"".join(write(_row(draw, at)[1]) for at in range(draw.randint(0, 6)))
    if draw.random() < 0.3:
        content = draw.choice(STARTS) + b"".join(draw.choices(PIECES, k=draw.randint(0, 60)))
    utf16 = content.decode(errors="replace").encode("utf-16")
    packed = [gzip.compress(content, mtime=0), pa.compress(content, "zstd", asbytes=True), utf16]
    path.write_bytes(_damaged(draw, draw.choice([content] * 9 + [content.replace(b"\n", b"\r"), *packed])))
    told = {key: draw.choice(values) for key, values in SETTINGS.items() if draw.random() < 0.1}
    columns = draw.choice([COLUMNS, COLUMNS[1:4], [COLUMNS[1], COLUMNS[4] | {"canonical": False}]])
    with contextlib.suppress(DataError):
        result = read(
            path, columns, scoring=draw.random() < 0.5, chunk_bytes=draw.choice([200, 9999]), **told
        )
        assert len(result.rows) + len(result.bad) <= result.lines
    with contextlib.suppress(DataError):
        layout = reader.sniff(str(path), DataConfig(**told))
        for parsed in reader.read_columns(layout, DataConfig(**told)):
            parsed.rows.validate(full=True)
            assert parsed.rows.schema.names == layout.names


def _any_value_is_a_row(draw, path):
    """Whatever the fields hold, each row comes out as a good one or a bad one."""
    rows = [list(_row(draw, at)[1].values()) for at in range(30)]
    for row in rows:
        at = draw.randrange(2, len(row))
        row[at] = _damaged(draw, str(row[at]).encode()).decode(errors="replace")
    path.write_text("".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in rows))
    result = read(path, COLUMNS, format="jsonl")
    assert len(result.rows) + len(result.bad) == len(rows)


def try_seed(seed, path):
    """Raises if the reader fails on this seed's input, which is left at `path`."""
    draw = random.Random(seed)
    draw.choices([_no_row_is_lost, _any_bytes_are_answered, _any_value_is_a_row], [3, 6, 1])[0](draw, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3600)
    parser.add_argument("--seed", type=int, default=0, help="the first; each input takes the next")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)  # Shows where it hung, and then ends the process.
    folder = Path(tempfile.mkdtemp(prefix="clickrank-fuzz-"))
    print(f"Each input is named after its seed, and one that fails stays in {folder}.", flush=True)
    seed, failures, started, used = options.seed, 0, time.monotonic(), time.process_time()
    while seed == options.seed or time.monotonic() - started < options.seconds:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_AN_INPUT)
        try:
            try_seed(seed, folder / str(seed))
            (folder / str(seed)).unlink()
        except Exception:
            failures += 1
            print(f"Seed {seed} failed.\n{traceback.format_exc(-3)}", flush=True)
        seed += 1
    with contextlib.suppress(OSError):
        folder.rmdir()
    seconds, cpu = time.monotonic() - started, time.process_time() - used
    print(f"{seed - options.seed} inputs, {failures} failures, {seconds:.0f} seconds, {cpu:.0f} of CPU")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
