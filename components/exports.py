"""Exports the periods that `data.path` lacks, from BigQuery or with the user's stock ExampleGen."""

import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.types import standard_artifacts

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.errors import ConfigError
from clickrank.logs.periods.names import EPOCH_HOUR, period_name, stamp_in, stamp_of
from clickrank.logs.periods.window import is_skipped, now_hour, window_start

_EMPTY_GZIP_BYTES = 32


def export_periods(config: Config, beam_args: list[str]) -> None:
    """Each period of the window becomes one file, which appears whole or not at all."""
    if not config.exports_periods:
        return
    zone, hours = ZoneInfo(config.task.time.zone if config.task.time else "UTC"), config.window.hours
    periods = {}
    for start in _missing(config, zone):
        begins = datetime(1970, 1, 1, tzinfo=zone) + timedelta(hours=start - EPOCH_HOUR)
        name = storage.join(str(config.data.path), period_name(start, hours) + _suffix(config))
        periods[name] = begins, begins + timedelta(hours=hours)
    if not periods:
        return
    progress.current().message(f"Exporting {len(periods)} period(s) to {config.data.path}.")
    if config.data.query:
        from components.big_query import export_queries

        export_queries(config.data.query, periods, config.vertex.project if config.vertex else None)
        return
    for name, bounds in periods.items():
        with _scratch(config) as folder:
            _execute(config.code.function("example_gen")(*bounds), folder, beam_args)
            _join_parts(folder, name)


def _join_parts(folder: str, uri: str) -> None:
    sizes = storage.walk(folder)
    parts = [name for name in sizes if name.startswith("Split-") and sizes[name] > _EMPTY_GZIP_BYTES]
    if parts:  # A period without rows is asked for again, as they may only be late.
        with storage.open_write(uri) as target:
            for part in parts:  # Gzip files, and files of records, can be laid end to end.
                with storage.open_read(storage.join(folder, part)) as source:
                    shutil.copyfileobj(source, target)


def _missing(config: Config, zone: ZoneInfo) -> list[int]:
    """The starts of the window's periods whose clicks are in, and that have no current file."""
    window, hours = config.window, config.window.hours
    last = int(now_hour(zone.key) - window.label_delay_seconds / 3600) // hours * hours - hours
    if window.as_of:
        stamp = stamp_of(window.as_of)
        if not stamp or stamp.start < EPOCH_HOUR:
            raise ConfigError(f"window.as_of: exported periods have dates; received {window.as_of!r}.")
        last = min(last, (stamp.start + 23 * (not stamp.has_hour)) // hours * hours)
    wanted, present = range(window_start(last, window), last + 1, hours), set()
    for name in storage.walk(str(config.data.path)):
        stamp = stamp_in(name, pattern=window.pattern)
        if (
            stamp
            and (start := stamp.start // hours * hours) in wanted
            and _is_current(config, name, start, zone)
        ):
            present.add(start)
    return [start for start in wanted if start not in present and not is_skipped(start, window)]


def _is_current(config: Config, name: str, start: int, zone: ZoneInfo) -> bool:
    """False for an export of ours from before a slow label's delay ended, once that has ended."""
    if not config.slow_labels or name != period_name(start, config.window.hours) + _suffix(config):
        return True
    modified = datetime.fromtimestamp(storage.stat(storage.join(str(config.data.path), name)).modified, zone)
    end, written, now = start + config.window.hours, now_hour(zone.key, modified), now_hour(zone.key)
    return not any(written < end + delay <= now for delay in config.slow_labels.values())


def _suffix(config: Config) -> str:
    return ".parquet" if config.data.query else ".tfrecord.gz"


def _execute(component: Any, folder: str, beam_args: list[str]) -> None:
    executor: Any = getattr(getattr(component, "executor_spec", None), "executor_class", object)
    if not issubclass(executor, BaseBeamExecutor) or set(component.outputs) != {"examples"}:
        raise ConfigError(
            f"code.example_gen must return a TFX ExampleGen; it gave a {type(component).__name__}."
        )
    examples = standard_artifacts.Examples()
    examples.uri = folder
    context = BaseBeamExecutor.Context(beam_pipeline_args=beam_args, tmp_dir=folder, unique_id="scratch")
    executor(context).Do({}, {"examples": [examples]}, dict(component.exec_properties))


@contextlib.contextmanager
def _scratch(config: Config) -> Iterator[str]:
    """A folder that the stock writer and all its workers reach. Of the object stores it knows only gs://."""
    if storage.scheme(config.workdir) != "gs":
        with tempfile.TemporaryDirectory(prefix="clickrank-") as folder:
            yield folder
        return
    try:
        yield (folder := storage.join(config.workdir, "dataflow", uuid.uuid4().hex))
    finally:
        storage.remove(folder)
