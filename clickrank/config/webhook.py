"""The webhook's address is a password, so a config holds only a reference to it.

| Reference | The address is in |
|---|---|
| `env:NAME` | An environment variable |
| `file:PATH` | A file |
| `secret:projects/P/secrets/S` | Google Secret Manager |
| `address:DIGEST` | The user's config file, or else a private file in the work folder |

The last one is what an address becomes as the config loads.
"""

import re
from typing import Any

from clickrank.storage.store import digest

GIVEN = "address:"
_REFERENCE = (
    r"env:[A-Za-z_]\w*|file:.+|secret:projects/[\w.:-]+/secrets/[\w-]+(/versions/[\w-]+)?|address:[0-9a-f]+"
)
addresses: dict[str, str] = {}
"""Those that this process has read from a config, by their reference."""


def as_reference(value: Any) -> Any:
    """An address becomes a reference. Any other value is returned as it is."""
    if not (isinstance(value, str) and re.match(r"https?://[^/\s]", value)):
        return value
    addresses[reference := GIVEN + digest(value)] = value
    return reference


def checked_reference(value: str) -> str:
    if not re.fullmatch(_REFERENCE, reference := as_reference(value)):
        raise ValueError("must be env:NAME, file:PATH, secret:projects/P/secrets/S, or an https:// address")
    return reference


def as_written(reference: str) -> str:
    """What the user gave for this reference. Only for a config file that will be the user's own."""
    return addresses.get(reference, reference)
