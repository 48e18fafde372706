"""Lays generated rows out as files and periods."""

import datetime
import itertools
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import resources

import pyarrow as pa

from clickrank import progress, storage
from clickrank.errors import InputError
from clickrank.logs.reader import find_files
from clickrank_app.profile.document import Profile
from clickrank_app.synth.criteo import criteo_profile
from clickrank_app.synth.generator import FIRST_DAY, Generator
from clickrank_app.synth.provenance import is_marked, mark, would_write
from clickrank_app.synth.rules import check_schema
from clickrank_app.synth.timeline import PERIOD_HOURS, hour_starts
from clickrank_app.synth.writer import FORMATS, format_of, write_rows
from clickrank_app.terminal.outputs import check_out


@dataclass(frozen=True)
class Written:
    files: list[str]
    rows: int
    """In all files."""
    positives: int | None
    best_auc: float | None
    """What the planted model itself reaches on these rows. None without both clicks and other rows."""
    others: list[str]
    """Files that were in the folder already, and will be read together with these."""


def write_logs(
    out: str | os.PathLike[str],
    rows: int,
    *,
    seed: int = 0,
    days: int | None = None,
    profile: Profile | str | os.PathLike[str] | None = None,
    files: int | None = None,
    file_format: str | None = None,
    force: bool = False,
    period: str | None = None,
    start: datetime.date | None = None,
) -> Written:
    """Generates a log. A day's rows do not depend on `days`, `period`, `files` or the format.

    Args:
        out: A file; with `days`, `period` or `files`, a folder.
        rows: In each day.
        seed: Chooses the rows. The tokens and the planted model are the same for every seed.
        profile: A profile or a schema, its file, or `feed`. The default is Criteo's shape.
        files: How many files each period is split into.
        file_format: One of `FORMATS`. The default is what the name of `out` asks for.
        force: Also replace files that are not known to be generated.
        period: `day`, `6h` or `1h`: write periods of this length, named by their date and hour.
        start: The first day's date, for such names and for a time column.
    """
    source = "profile"
    if isinstance(profile, str | os.PathLike):
        source = os.fspath(profile)
        profile = _load(source)
    profile = profile or criteo_profile()
    check_schema(profile, source)
    if rows < (files or 1):
        raise InputError(f"--rows {rows}: each file needs a row, so give at least {files or 1}.")
    if period is not None and period not in PERIOD_HOURS:
        raise InputError(f"--period {period}: choose from {', '.join(PERIOD_HOURS)}.")
    if start and not period and all(it.kind != "time" for it in profile.columns.values()):
        raise InputError("--start dates the files of --period, or a time column, and there is neither.")
    if start and not 2000 <= start.year < 2100:
        raise InputError(f"--start {start}: choose a date from 2000 to 2099.")
    out, start = os.path.expanduser(out), start or FIRST_DAY
    if period:
        days, file_format = days or 1, file_format or "csv"
    if days is None and (out.endswith("/") or os.path.isdir(out)):
        files = files or 1
    file_format = _format(out, file_format, is_folder=bool(days or files))
    periods = [
        _periods(start, day, period, rows) if period else {f"day_{day}" if days else None: rows}
        for day in range(days or 1)
    ]
    names = [_files(out, counts, files, file_format) for counts in periods]
    written = [uri for uris in names for uri in uris]
    rehearsal = _contents(Generator(profile, seed, start), rows, names)

    def is_generated(uri: str) -> bool:
        contents = (batches for name, batches in rehearsal if storage.resolved(name) == uri)
        return is_marked(uri) or would_write(uri, file_format, profile, next(contents))

    for uri in written:
        check_out(uri, "clicks.tsv", is_generated, force)
    generator = Generator(profile, seed, start)
    for uri, batches in _contents(generator, rows, names):
        with storage.open_write(uri) as stream:
            write_rows(stream, file_format, profile, batches)
        mark(uri)
    best, ours = generator.best, set(written)
    others = [uri for uri in find_files(out) if uri not in ours] if days or files else []
    return Written(
        written, rows * (days or 1), best.clicks if best else None, best.value if best else None, others
    )


def _load(source: str) -> Profile:
    if source == "feed" and not storage.is_file(source):
        source = str(resources.files("clickrank_app.synth") / "feed.yaml")
    return Profile.load(source)


def _periods(start: datetime.date, day: int, period: str, rows: int) -> dict[str | None, int]:
    """The rows of each period of one day, by its name. An hour without a row has no file."""
    date, hours = start + datetime.timedelta(day), PERIOD_HOURS[period]
    bounds = itertools.pairwise(hour_starts(rows)[::hours].tolist())
    return {
        str(date) if period == "day" else f"{date}T{at * hours:02d}": end - first
        for at, (first, end) in enumerate(bounds)
        if end > first
    }


def _format(out: str, asked: str | None, is_folder: bool) -> str:
    if not out:
        raise InputError("--out: name a file or a folder.")
    if is_folder and storage.is_file(out):
        raise InputError(f"--out {out}: this is a file, and --days, --period and --files write a folder.")
    named = format_of(out)
    if asked and not is_folder and asked != named and (named != "tsv" or out.lower().endswith(".tsv")):
        raise InputError(f"--format {asked} contradicts the name {out}. Leave --format out.")
    if (asked or named) not in FORMATS:
        raise InputError(f"Cannot write the format {asked or named!r}. Choose from: {', '.join(FORMATS)}.")
    return asked or named


def _files(out: str, periods: dict[str | None, int], files: int | None, file_format: str) -> dict[str, int]:
    """How many rows each file of one day has, given how many each of its periods has."""
    counts: dict[str, int] = {}
    for period, rows in periods.items():
        uris = _names(out, period, files and min(files, rows), file_format)
        counts |= {uri: (rows + len(uris) - 1 - part) // len(uris) for part, uri in enumerate(uris)}
    return counts


def _names(out: str, period: str | None, files: int | None, file_format: str) -> list[str]:
    place = out if period is None else storage.join(out, period)
    if files:
        return [storage.join(place, f"part-{part:05d}.{file_format}") for part in range(files)]
    # Criteo's own days are named without an extension.
    bare = period is None or (file_format == "tsv" and period.startswith("day_"))
    return [place if bare else f"{place}.{file_format}"]


def _contents(
    generator: Generator, rows: int, names: list[dict[str, int]]
) -> Iterator[tuple[str, Iterator[pa.RecordBatch]]]:
    """Each file with its rows. `names` gives, for each day, how many rows each of its files has."""
    for day, uris in enumerate(names):
        supply = _Supply(generator.day(day, rows), rows * day, rows * len(names))
        for uri, count in uris.items():
            yield uri, (batches := supply.take(count))
            deque(batches, maxlen=0)  # Rows that the caller skipped must not reach the next file.


class _Supply:
    """Hands a day's batches out by number of rows."""

    def __init__(self, batches: Iterator[pa.RecordBatch], done: int, total: int) -> None:
        self._batches, self._done, self._total = batches, done, total
        self._held = next(batches)

    def take(self, rows: int) -> Iterator[pa.RecordBatch]:
        while rows:
            if not self._held.num_rows:
                self._held = next(self._batches)
            batch, self._held = self._held[:rows], self._held[rows:]
            yield batch
            rows -= batch.num_rows
            self._done += batch.num_rows
            progress.current().advanced(self._done, self._total, "rows")
