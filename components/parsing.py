"""The Beam pipelines that fill the store with parsed rows, from files and from its other entries."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.errors import DataError
from clickrank.logs.periods import parsing, routing
from clickrank.logs.periods.by_time import INDEX_FILE, ByPeriod, PeriodIndex
from clickrank.logs.periods.fingerprint import LogFile
from clickrank.logs.periods.parsed_log import Manifest, ParsedLog
from clickrank.logs.periods.routing import Route
from clickrank.logs.reader import Chunk, NoRowsError, Parsed
from clickrank.runs.new_columns import may_lack
from clickrank.runs.periods import PeriodFiles, by_period, index_folder, parsed_log
from clickrank.runs.splits import Division
from clickrank.storage import store
from components.beam_options import for_each, run_beam
from transforms.logs import plan_log, read_chunk


def parse(
    sources: dict[str, list[LogFile]],
    config: Config,
    beam_args: list[str],
    *,
    tolerant: bool,
    ahead: Mapping[str, int] = {},
) -> set[str]:
    """Parses the files of each key that the store lacks, and returns those keys.

    If `tolerant`, files that hold no rows or cannot be read leave an empty entry, which keeps the error.
    `ahead` says how many of a key's chunks this run has stored already.
    """
    missing = {
        key: files
        for key, files in sources.items()
        if key in ahead or not store.can_reuse(parsed_log(config, key).folder)
    }
    size, chunks = config.beam.chunk_bytes, {}
    for key, files in missing.items():
        with _tolerating(parsed_log(config, key), tolerant):
            uris = [file.uri for file in files]
            chunks[key] = plan_log(uris, config.data, chunk_bytes=size, may_lack=may_lack(key, config))
    if items := [
        (parsed_log(config, key), number, chunk)
        for key in chunks
        for number, chunk in enumerate(chunks[key])
        if number >= ahead.get(key, 0)
    ]:
        progress.meter.begin(sum(chunk.size for _, _, chunk in items), "parsing")
        with run_beam(beam_args) as pipeline:
            for_each(pipeline, "Parse", items, _parse_chunk)
    for file in (file for files in missing.values() for file in files if file.has_changed()):
        raise DataError(f"{file.uri} changed while it was read. Run again when it is complete.")
    for key in chunks:
        with _tolerating(log := parsed_log(config, key), tolerant):
            manifest = parsing.assemble(log, len(chunks[key]), config.data)
            if not manifest.parts:
                raise NoRowsError(f"{missing[key][0].uri} holds no usable row. Name a log that has some.")
            log.finish(manifest)
    return set(missing)


def index(keys: Sequence[str], config: Config, beam_args: list[str]) -> None:
    """Lists the periods that each of these parsed files holds."""
    folders = {key: index_folder(config, key) for key in keys}
    items = [
        (uri, part, folders[key]) for key in keys for part, uri in enumerate(parsed_log(config, key).files)
    ]
    for folder in folders.values():
        storage.remove(folder)
    with run_beam(beam_args) as pipeline:
        for_each(pipeline, "Index", items, _index_part, by_period(config))
    for key, folder in folders.items():
        names = [f"{part:06d}.json" for part in range(len(parsed_log(config, key).files))]
        lists = [PeriodIndex.load(storage.join(folder, name)).shares for name in names]
        storage.remove(folder)
        PeriodIndex(
            shares=[share for shares in lists for share in shares],
            error=parsed_log(config, key).manifest.error,
        ).save(storage.join(folder, INDEX_FILE))
        store.seal(folder)


def cut_out(periods: Sequence[PeriodFiles], config: Config, beam_args: list[str]) -> set[str]:
    """Makes the periods that the store lacks from their parsed files, and returns their keys."""
    missing = [p for p in periods if p.cut_from and not store.can_reuse(parsed_log(config, p.log_key).folder)]
    targets: dict[tuple[str, int], dict[int, ParsedLog]] = {}
    for period in missing:
        for place in ((key, part) for key, parts in period.cut_from.items() for part in parts):
            targets.setdefault(place, {})[period.start] = parsed_log(config, period.log_key)
    time, router = config.task.time, by_period(config)
    routes = [
        Route(parsed_log(config, key).files[part], 0, router, to, time.name if time else None)
        for (key, part), to in targets.items()
    ]
    _follow(routes, [parsed_log(config, period.log_key) for period in missing], beam_args)
    return {period.log_key for period in missing}


def divide(divisions: Sequence[Division], beam_args: list[str]) -> None:
    """Makes the holdouts that the store lacks, and what remains beside each."""
    routes, targets = list[Route](), list[ParsedLog]()
    for division in divisions:
        whole, router = division.whole, division.router
        missing = {
            way: log
            for way, log in enumerate((division.rest, division.held))
            if not store.can_reuse(log.folder)
        }
        if router.kind == "place":  # Whole parts need only be linked.
            for way, log in missing.items():
                whole.cut(*[(0, int(router.bound)), (int(router.bound), whole.rows)][way], log)
        elif missing:
            routes += routing.routes(whole, router, missing)
            targets += missing.values()
    _follow(routes, targets, beam_args)


@contextlib.contextmanager
def _tolerating(log: ParsedLog, tolerant: bool) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        if not tolerant:
            raise
        log.finish(Manifest(parts=[])) if isinstance(error, NoRowsError) else log.give_up(error)


def _follow(routes: list[Route], targets: list[ParsedLog], beam_args: list[str]) -> None:
    if routes:
        with run_beam(beam_args) as pipeline:
            for_each(pipeline, "Route", list(enumerate(routes)), _follow_route)
    for target in targets:
        routing.gather(target)


def _follow_route(item: tuple[int, Route]) -> None:
    item[1].follow(item[0])


def _index_part(item: tuple[str, int, str], router: ByPeriod) -> None:
    uri, part, folder = item
    PeriodIndex(shares=router.shares(uri, part)).save(storage.join(folder, f"{part:06d}.json"))


def _parse_chunk(item: tuple[ParsedLog, int, Chunk]) -> None:
    log, number, chunk = item

    def batches() -> Iterator[Parsed]:
        for parsed in read_chunk(chunk):
            progress.meter.add(parsed.size)
            yield parsed

    parsing.store_chunk(log, number, chunk.uri, batches())
