"""Chooses the rows that are held out of training. It reads no label, and keeps a request's rows together."""

import hashlib
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from clickrank.logs.periods.sketch import mix, row_hashes
from clickrank.schema.task import Task


class Holdout(BaseModel, frozen=True):
    kind: Literal["share", "time", "place"]
    bound: float
    """The share; or the millisecond, or the row number, at which the tail begins."""
    salt: str = ""
    group: str | None = None
    time: str | None = None
    """`group` and `time` name the columns that it reads."""

    @classmethod
    def share(cls, task: Task, fraction: float, salt: str) -> "Holdout":
        return cls(kind="share", bound=fraction, salt=salt, group=task.group and task.group.name)

    @classmethod
    def after(cls, task: Task, millisecond: float) -> "Holdout":
        group, time = (column and column.name for column in (task.group, task.time))
        return cls(kind="time", bound=millisecond, group=group, time=time)

    def __call__(self, rows: pa.Table, first_row: int, count: int) -> np.ndarray:
        """Whether each of a part's `count` rows is held out. `rows` needs only the columns that it reads."""
        numbers = first_row + np.arange(count)
        if self.kind == "place":
            return numbers >= self.bound
        if self.time:
            return request_times(rows, self.time, self.group) >= self.bound
        salt = np.uint64(int.from_bytes(hashlib.sha256(self.salt.encode()).digest()[:8]))
        return mix(group_hashes(rows, self.group, numbers) ^ salt) / 2.0**64 < self.bound


def milliseconds(times: pa.ChunkedArray | pa.Array) -> np.ndarray:
    return times.cast(pa.int64()).to_numpy(zero_copy_only=False)


def request_times(rows: pa.Table, time: str, group: str | None) -> np.ndarray:
    """Each row's millisecond since 1970, or that of the first row of its request."""
    times = milliseconds(rows[time])
    if not group:
        return times
    place = group_numbers(rows, group)
    firsts = np.full(len(rows), times.max())
    np.minimum.at(firsts, place, times)
    return firsts[place]


def group_numbers(rows: pa.Table, group: str) -> np.ndarray:
    """Numbers the requests within this table. A row without a request id is a request of its own."""
    encoded = rows[group].combine_chunks().dictionary_encode()
    numbers = encoded.indices.fill_null(-1).to_numpy().copy()
    numbers[numbers < 0] = len(encoded.dictionary) + np.arange(encoded.null_count)
    return numbers


def group_hashes(rows: pa.Table, group: str | None, row_numbers: np.ndarray) -> np.ndarray:
    """A hash of each row's request id, or of its row number if it has none."""
    alone = mix(row_numbers.astype(np.uint64))
    if not group:
        return alone
    return np.where(pc.is_valid(rows[group]).to_numpy(), row_hashes(rows.select([group])), alone)
