"""Turns what earlier releases stored into today's formats, as it loads. No other code knows the old ones.

To change a stored `Document`:

1. Raise its `FORMAT`. A new field whose default is also right for old files needs nothing more.
2. Otherwise write a function in `documents`, which edits the old JSON fields, and list it in `STEPS`.
3. Test it in tests/formats, on a file that the earlier release wrote.
"""

from typing import Any

from clickrank.storage.upgrades.documents import STEPS


def upgraded(kind: str, fields: Any, current: int, uri: str | None = None) -> Any:
    """The fields of a document in format `current`.

    Args:
        kind: The name of the document's class.
        fields: Returned as they are unless they are a mapping with a `format_version` up to `current`.
        uri: The file that they come from, if any.
    """
    stored = fields.get("format_version") if isinstance(fields, dict) else None
    if not isinstance(stored, int) or not 1 <= stored <= current:
        return fields
    for name, last_format, step in STEPS:
        if name == kind and stored <= last_format:
            fields = step(fields, uri)
    return fields | {"format_version": current}
