"""Writes settings as YAML with comments. Whatever a name or a path holds, it stays text."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

Place = tuple[str | int, ...]

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)(?:[A-Za-z_/]|\./)[A-Za-z0-9_./-]*")
_COMMENT_COLUMN = 52


def flow(value: Any) -> str:
    """On one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    style = '"' if isinstance(value, str) else None
    return yaml.safe_dump(value, default_style=style, width=1 << 30, allow_unicode=True).split("\n")[0]


def comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else "?" for character in text)


def block(settings: Mapping[str, Any], comments: Mapping[Place, str], place: Place = ()) -> Iterator[str]:
    """Lines. Sections nest; each column takes one line, with its comment beside it."""
    indent = "  " * len(place)
    for key, value in settings.items():
        here = (*place, key)
        if not place:
            yield ""
        if isinstance(value, Mapping) and value and len(here) < 3:
            yield _beside(f"{indent}{flow(key)}:", comments.get(here))
            yield from block(value, comments, here)
        elif here == ("data", "columns"):
            yield _beside(f"{indent}{key}:", comments.get(here))
            for at, item in enumerate(value):
                yield _beside(f"{indent}  - {flow(item)}", comments.get((*here, at)))
        else:
            yield _beside(f"{indent}{flow(key)}: {flow(value)}", comments.get(here))


def _beside(line: str, text: str | None) -> str:
    return f"{line:<{_COMMENT_COLUMN - 2}}  {comment(text)}" if text else line
