"""What a file system or an object store must offer."""

from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple, Protocol


class FileInfo(NamedTuple):
    size: int
    modified: float
    """Seconds since the epoch."""
    stamp: str
    """Changes whenever the file does."""
    checksum: str | None = None
    """A digest of the content, where the store keeps one."""


class Abilities(NamedTuple):
    """What a kind of storage can do beyond reading, writing and creating a file only if it is absent."""

    rename: bool = False
    """Move a whole folder in one step."""
    link: bool = False
    """Give a file a second name without copying it."""
    lock: bool = False
    """Hold a lock that ends when its process does."""
    open_by_path: bool = False
    """Be opened by libraries that take only paths of this machine, such as SQLite and TensorFlow."""
    reach_from_cloud: bool = False
    """Be read by Google Cloud's jobs, with their own identity."""


class Backend(Protocol):
    """Faults are `OSError`s; an absent file is a `FileNotFoundError`."""

    def open_read(self, uri: str) -> BinaryIO:
        """A seekable stream."""

    def read_bytes(self, uri: str) -> bytes:
        """The whole file. From an object store it takes one request."""

    def open_write(self, uri: str) -> AbstractContextManager[BinaryIO]:
        """The file appears whole when the block ends without an error, and otherwise not at all."""

    def create_if_absent(self, uri: str, content: bytes) -> bool:
        """Of several callers, exactly one gets True."""

    def require_sound(self, folder: str) -> None:
        """Raises if `create_if_absent` cannot be trusted in the folder."""

    def stat(self, uri: str) -> FileInfo: ...

    def is_file(self, uri: str) -> bool: ...

    def children(self, uri: str) -> list[str]:
        """Sorted names of the files and folders directly in a folder; none for a file or an absent folder."""

    def listing(self, uri: str) -> dict[str, FileInfo]:
        """Every file below a folder, by relative path, sorted."""

    def remove(self, uri: str) -> None:
        """Removes a file, or a folder with all it holds. An absent one is no fault."""

    def copy(self, source: str, target: str, link: bool, is_small: bool) -> None:
        """Copies within the backend. With `link`, the two files may share their storage."""
