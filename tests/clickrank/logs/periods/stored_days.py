"""Days in a store, made without Beam."""

from clickrank.config.data import DataConfig
from clickrank.logs.periods import parsing
from clickrank.logs.periods.parsed_log import ParsedLog
from clickrank.logs.reader import plan_chunks, read_chunk


def store_day(log, folder, data=None, chunk_bytes=1 << 25):
    data, day = data or DataConfig(), ParsedLog(str(folder))
    chunks = plan_chunks(str(log), data, chunk_bytes=chunk_bytes)
    for number, chunk in enumerate(chunks):
        parsing.store_chunk(day, number, chunk.uri, read_chunk(chunk))
    day.finish(parsing.assemble(day, len(chunks), data))
    return day


def cut_into_days(lines, folder, days=7):
    folder.mkdir()
    for day in range(days):
        (folder / f"day_{day}").write_bytes(
            b"".join(lines[day * len(lines) // days : (day + 1) * len(lines) // days])
        )
    return folder
