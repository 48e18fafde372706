"""Settings as one argument of a container. Linux refuses an argument of more than 128 KB."""

import base64
import zlib

from clickrank.errors import ConfigError

_PLAIN_BYTES, _MOST_BYTES = 16 << 10, 100 << 10
_MARK = "zlib:"


def packed(text: str, *, always: bool = False) -> str:
    """Long JSON is compressed. Short JSON stays readable, unless `always`."""
    if len(text) <= _PLAIN_BYTES and not always:
        return text
    return _MARK + base64.b64encode(zlib.compress(text.encode(), 9)).decode()


def unpacked(text: str) -> str:
    return (
        zlib.decompress(base64.b64decode(text.removeprefix(_MARK))).decode()
        if text.startswith(_MARK)
        else text
    )


def require_fits(text: str) -> None:
    if len(packed(text)) > _MOST_BYTES:
        raise ConfigError(
            f"The config takes {len(packed(text)) >> 10} KB compressed, and a step's argument holds "
            f"{_MOST_BYTES >> 10}. Use fewer columns, or move the files of `code` into the image."
        )
