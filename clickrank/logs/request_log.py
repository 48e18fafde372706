"""The server's request log as it is stored: `FOLDER/2026-03-01T05/part-*.parquet`, by the hour in UTC.

A file has a row for each scored candidate: the columns below, then the request's own, in the reader's schema.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import DataError
from clickrank.storage.documents import Document, refuse_newer

FORMAT = 1
REQUEST_ID, TIME, INDEX, RETURNED = "_request_id", "_time", "_index", "_returned"
VERSION, SCORE, SHADOW_SCORE = "_version", "_score", "_shadow_score"
LIVE_VERSION, SECOND_VERSION = "_live_version", "_second_version"
RANK, CLUSTER = "_rank", "_cluster"
OWN_COLUMNS = pa.schema(
    {
        REQUEST_ID: pa.string(),
        TIME: pa.timestamp("ms", "UTC"),
        INDEX: pa.int32(),  # The candidate's place in the request.
        RETURNED: pa.bool_(),  # False for a candidate that `top_k` cut.
        VERSION: pa.int64(),  # The one that answered.
        SCORE: pa.float32(),
        LIVE_VERSION: pa.int64(),
        SECOND_VERSION: pa.int64(),
        SHADOW_SCORE: pa.float32(),  # From the second version, if it ran in shadow.
        RANK: pa.int32(),  # The row's place in a `top_k` answer, from 0.
        CLUSTER: pa.int32(),  # In an A/B test: shared by all requests with one value of its key.
    }
)
FEEDBACK, LABEL = "feedback", "_label"
"""The subfolder for `:feedback`, also by the hour. An event has `TIME`, a `LABEL` and ids."""
CLICK, SHOWN = "_click", "shown"
"""Values of `LABEL`, beside the names of further labels. The first label may be renamed before `join`."""
GROUP_ROWS = 1 << 15
FORMAT_KEY = b"clickrank.request_log"
"""In the metadata of the log's files, and of the periods that `join` makes of them."""
_HOUR = "%Y-%m-%dT%H"
_SERVER_FILE = re.compile(r"part-\d{4}-[0-9a-f]{12}-[-\w]+\.parquet|\.[0-9a-f]{32}\.partial")
_NOTE_FILE, _LABELLED_FILE = "request_log.json", "_labelled.json"


class LogSettings(Document):
    path: str | None


class _Labelled(Document):
    files: list[str]


def note_settings(config: Config) -> None:
    """Lets `join`, `status` and the report find a log that only the server's options named."""
    _configured(config).save(storage.join(config.workdir, _NOTE_FILE))


def log_settings(config: Config) -> LogSettings:
    """Those with which a server of this work folder last logged, or else the config's."""
    with contextlib.suppress(FileNotFoundError):
        return LogSettings.load(storage.join(config.workdir, _NOTE_FILE))
    return _configured(config)


def _configured(config: Config) -> LogSettings:
    return LogSettings(path=config.serving.request_log.path)


def note_labelled(folder: str, files: list[str]) -> None:
    """Records the newest periods that `join` made of the log in `folder`, oldest first."""
    if files and files != labelled_files(folder):
        _Labelled(files=files).save(storage.join(folder, _LABELLED_FILE))


def labelled_files(folder: str) -> list[str]:
    with contextlib.suppress(FileNotFoundError):
        return _Labelled.load(storage.join(folder, _LABELLED_FILE)).files
    return []


def write_part(folder: str, rows: pa.Table, name: str) -> None:
    """Stores rows of one hour as a file that appears whole. `name` must be new to the folder."""
    content = pa.BufferOutputStream()
    marked = rows.replace_schema_metadata({FORMAT_KEY: str(FORMAT)})
    pq.write_table(marked, content, GROUP_ROWS, write_statistics=False)
    last = datetime.fromtimestamp(pc.max(rows[TIME]).value // 1000, UTC)
    hour = storage.join(folder, last.strftime(_HOUR))
    if storage.can(folder).open_by_path:
        for path in (folder.removesuffix(FEEDBACK), folder, hour):
            os.makedirs(path, 0o700, exist_ok=True)
    uri = storage.join(hour, f"part-{last:%M%S}-{name}.parquet")
    storage.create_if_absent(uri, content.getvalue().to_pybytes())
    _keep_to_owner(uri)


def tidy(folder: str, before: float) -> None:
    """Removes the server's files of the hours that ended by this epoch second, and keeps the rest private."""
    for start, hour in hours(folder).items():
        with contextlib.suppress(FileNotFoundError):  # Another worker does the same.
            if start.timestamp() + 3600 > before:
                _keep_to_owner(hour)
                continue
            for name in filter(_SERVER_FILE.fullmatch, storage.children(hour)):
                storage.remove(storage.join(hour, name))
            if not storage.children(hour):
                storage.remove(hour)


def _keep_to_owner(uri: str) -> None:
    if storage.can(uri).open_by_path:
        with contextlib.suppress(PermissionError):  # A mounted bucket has no modes to set.
            os.chmod(uri, os.stat(uri).st_mode & 0o700)


def hours(folder: str) -> dict[datetime, str]:
    """The folder of each hour that has one, oldest first."""
    names = (name for name in storage.children(folder) if re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d", name))
    return {datetime.strptime(name, _HOUR).replace(tzinfo=UTC): storage.join(folder, name) for name in names}


def parts(hour: str) -> list[str]:
    """The files of an hour's folder, in the order of their last rows."""
    names = storage.children(hour)
    return [storage.join(hour, name) for name in names if re.fullmatch(r"part-.*\.parquet", name)]


def read_part(uri: str, names: Sequence[str] | None = None, *, backwards: bool = False) -> Iterator[pa.Table]:
    """The row groups of a file, with those of the named columns that it has. It has all `OWN_COLUMNS`."""
    with storage.open_read(uri) as stream:
        try:
            file = pq.ParquetFile(stream)
            schema = file.schema_arrow
            if FORMAT_KEY not in (schema.metadata or {}):
                raise DataError(
                    f"{uri} was not written by `clickrank serve`. Move it out of the request log."
                )
            refuse_newer(int(schema.metadata[FORMAT_KEY]), FORMAT, uri)
            # By position, since Arrow would take a dot in a name for a path into a nested column.
            leaves = [at for at, name in enumerate(schema.names) if names is None or name in names]
            for group in range(file.num_row_groups)[:: -1 if backwards else 1]:
                rows = file.reader.read_row_group(group, column_indices=leaves, use_threads=False)
                for field in OWN_COLUMNS:
                    if field.name not in schema.names and (names is None or field.name in names):
                        rows = rows.append_column(field, pa.nulls(len(rows), field.type))
                yield rows.replace_schema_metadata()
        except pa.ArrowInvalid as error:
            raise DataError(f"{uri} is damaged ({str(error)[:200]}). Restore it, or remove it.") from None


def newest_files(folder: str) -> Iterator[str]:
    """The log's files, newest first."""
    return (uri for hour in reversed(hours(folder).values()) for uri in reversed(parts(hour)))


def newest_rows(files: Iterable[str], most: int, names: Sequence[str] | None = None) -> pa.Table:
    """The last `most` returned rows of files given newest first: oldest first, a request's rows together."""
    found: list[pa.Table] = []
    types: dict[str, pa.DataType] = {}
    wanted = None if names is None else [*OWN_COLUMNS.names, *names]
    for rows in (rows for uri in files for rows in read_part(uri, wanted, backwards=True)):
        if any(types.setdefault(field.name, field.type) != field.type for field in rows.schema):
            break  # A release has changed a column's kind.
        found.append(rows.filter(rows[RETURNED]))
        if sum(map(len, found)) >= most:
            break
    rows = pa.concat_tables(found[::-1] or [OWN_COLUMNS.empty_table()], promote_options="default")
    return rows.sort_by([(name, "ascending") for name in (TIME, REQUEST_ID, INDEX)])[-most:]


def request_numbers(rows: pa.Table) -> np.ndarray:
    """[rows] the number of each row's request, from 0, where a request's rows stand together."""
    ids, times = rows[REQUEST_ID].to_numpy(), rows[TIME].to_numpy()
    changes = (ids[1:] != ids[:-1]) | (times[1:] != times[:-1])
    return np.concatenate([[0], np.cumsum(changes)])[: len(rows)].astype(np.int64)
