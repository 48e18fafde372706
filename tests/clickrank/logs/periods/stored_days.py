"""Days in a store, made without Beam."""

from clickrank.config.data import DataConfig
from clickrank.logs.periods import parsing
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.periods.pieces import Piece
from clickrank.logs.reader import plan_chunks, read_chunk
from clickrank.storage.parquet import write_table


def store_day(log, folder, data=None, chunk_bytes=1 << 25):
    data, writer = data or DataConfig(), parsing.PartWriter(str(folder))
    results = [
        parsing.store_chunk(writer, number, chunk.uri, read_chunk(chunk), f"{folder}-scratch")
        for number, chunk in enumerate(plan_chunks(str(log), data, chunk_bytes=chunk_bytes))
    ]
    (day := ParsedLog(str(folder))).finish(parsing.assemble(writer, results, data))
    return day


def piece_of(rows, uri):
    write_table(rows, str(uri))
    return Piece(str(uri), len(rows))


def cut_into_days(lines, folder, days=7):
    folder.mkdir()
    for day in range(days):
        (folder / f"day_{day}").write_bytes(
            b"".join(lines[day * len(lines) // days : (day + 1) * len(lines) // days])
        )
    return folder
