"""The journal that all workers append to and read back: in memory, in files, or in a Redis stream."""

import os
import re
import time
from collections import Counter
from typing import Any, Protocol

from clickrank import storage
from clickrank.config.serving import FeedbackConfig
from clickrank.schema.live import DAY

PASSWORD_VARIABLE = "CLICKRANK_REDIS_PASSWORD"
_READ_BYTES, _READ_ENTRIES = 16 << 20, 64
_REDIS_SECONDS = 2


class Journal(Protocol):
    """Holds lines of text, for a day or up to a number of bytes. A line may come twice, but in its order."""

    def append(self, lines: list[bytes]) -> None: ...

    def read(self) -> list[bytes]:
        """The next lines that this object has not given yet, its own included. Empty at the end."""


def open_journal(config: FeedbackConfig, name: str) -> Journal:
    if not config.journal:
        return MemoryJournal()
    if config.journal.startswith(("redis://", "rediss://")):
        return RedisJournal(config.journal, f"clickrank:{name}:journal", config.max_bytes)
    return FileJournal(os.path.join(config.journal, name), config.max_bytes)


class MemoryJournal:
    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def append(self, lines: list[bytes]) -> None:
        self._lines += lines

    def read(self) -> list[bytes]:
        lines, self._lines = self._lines, []
        return lines


class FileJournal:
    """A file for each minute, to which every worker appends. The folder must be on a local disk."""

    def __init__(self, folder: str, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._read_bytes: Counter[int] = Counter()
        os.makedirs(folder, 0o700, exist_ok=True)

    def append(self, lines: list[bytes]) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        with open(os.open(self._path(int(time.time()) // 60), flags, 0o600), "wb", buffering=0) as file:
            # One write, so that workers never mix. Its first newline ends a line that a full disk cut short.
            file.write(b"\n".join([b"", *lines, b""]))

    def read(self) -> list[bytes]:
        names = filter(re.compile(r"\d+\.journal").fullmatch, os.listdir(self._folder))
        minutes, lines = sorted(int(name.partition(".")[0]) for name in names), list[bytes]()
        # A slow writer may still add to the minute before the newest.
        oldest_open = max(self._read_bytes, default=0) - 1
        for minute in (minute for minute in minutes if minute >= oldest_open):
            try:
                with open(self._path(minute), "rb") as file:
                    file.seek(self._read_bytes[minute])
                    whole = [line for line in file.readlines(_READ_BYTES) if line.endswith(b"\n")]
            except FileNotFoundError:
                continue
            self._read_bytes[minute] += sum(map(len, whole))
            if lines := [line for line in whole if line != b"\n"]:
                break
        for minute in _expire(self._read_bytes, self._max_bytes):
            storage.remove(self._path(minute))
        return lines

    def _path(self, minute: int) -> str:
        return os.path.join(self._folder, f"{minute}.journal")


class RedisJournal:
    """A stream of entries with several lines each. Ids start with the time, so readers survive a flush."""

    def __init__(self, url: str, key: str, max_bytes: int) -> None:
        import redis

        # `from_url` never retries, and the caller's next round does.
        self._redis: Any = redis.Redis.from_url(
            url,
            password=os.environ.get(PASSWORD_VARIABLE),
            socket_timeout=_REDIS_SECONDS,
            socket_connect_timeout=_REDIS_SECONDS,
            protocol=2,
        )
        self._key, self._max_bytes, self._last = key, max_bytes, b"0-0"
        self._read_bytes: Counter[int] = Counter()

    def append(self, lines: list[bytes]) -> None:
        self._redis.xadd(self._key, {"lines": b"\n".join(lines)})

    def read(self) -> list[bytes]:
        lines = []
        for entry, fields in self._redis.xrange(self._key, b"(" + self._last, count=_READ_ENTRIES):
            self._last, content = entry, fields.get(b"lines", b"")
            self._read_bytes[int(entry.partition(b"-")[0]) // 60_000] += len(content)
            lines += content.split(b"\n")
        if expired := _expire(self._read_bytes, self._max_bytes):
            self._redis.xtrim(self._key, minid=(max(expired) + 1) * 60_000, approximate=False)
        return lines


def _expire(sizes: Counter[int], max_bytes: int) -> list[int]:
    """Removes from `sizes`, and gives, the minutes that the journal should lose. The newest two stay."""
    expired, total, newest = [], sizes.total(), max(sizes, default=0)
    while (oldest := min(sizes, default=newest)) < newest - 1 and (
        total > max_bytes or oldest < newest - DAY
    ):
        total -= sizes.pop(oldest)
        expired.append(oldest)
    return expired
