"""The config reference, made from the typed config: `python -m clickrank.config.reference`."""

import itertools
import json
import types
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from clickrank.config.load import section_in
from clickrank.config.root import Config

_INTRODUCTION = """\
# Config reference

A config is one YAML file. Later layers win: these defaults, the preset, the file, the options `--data`,
`--preset`, `--workdir` and `--as-of`, then each `--set dotted.key=value`. An unknown key is an error, and
the whole config is checked before TensorFlow loads. Relative paths in a file start at the file's folder.
Aliases, tags and repeated keys are refused; `no`, `010` and dates stay text.

`make docs` writes this page from the typed config. In a key, `N` is a position in a list and `NAME` is a
name that you choose.
"""
_ITEM_NAMES: dict[Any, str] = {tuple: ".N", list: ".N", dict: ".NAME"}
_TYPE_NAMES = {int: "integer", float: "number", str: "text", bool: "true, false", type(None): "null"}


class Key(NamedTuple):
    name: str
    values: str
    default: str
    meaning: str


def all_keys(
    section: type[BaseModel] = Config, prefix: str = "", preset: BaseModel | None = None
) -> Iterator[Key]:
    """Every key, depth first. A kind of section that occurs twice side by side is spelt out once."""
    described: dict[type[BaseModel], str] = {}
    for name, field in section.model_fields.items():
        if name == "origins":
            continue
        key, inner = prefix + name, section_in(field.annotation)
        default = getattr(preset, name) if preset else field.get_default(call_default_factory=True)
        meaning = " ".join((field.description or "").split())
        if inner is None:
            shown = "required" if field.is_required() and not preset else _show(default)
            yield Key(key, _values(field.annotation), shown, meaning)
            continue
        item = _ITEM_NAMES.get(get_origin(field.annotation), "")
        twin = next(
            (first for kind, first in described.items() if set(inner.model_fields) <= set(kind.model_fields)),
            None,
        )
        if twin:
            changed = default.model_dump(exclude_defaults=True) if isinstance(default, BaseModel) else default
            yield Key(key + item, f"as `{twin}`", _show(changed), meaning)
            continue
        described[inner] = key + item
        if prefix and meaning:
            yield Key(key, {".N": "list", ".NAME": "mapping"}.get(item, "section"), "", meaning)
        yield from all_keys(inner, f"{key}{item}.", default if isinstance(default, BaseModel) else None)


def page() -> str:
    lines = [_INTRODUCTION]
    for section, members in itertools.groupby(
        all_keys(), lambda key: key.name.split(".")[0] if "." in key.name else ""
    ):
        lines += [
            f"## {section or 'Top level'}\n",
            "| Key | Values | Default | Meaning |",
            "|---|---|---|---|",
        ]
        for key in members:
            cells = [f"`{key.name.removeprefix(section + '.')}`", *key[1:]]
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def _show(value: Any) -> str:
    return f"`{value}`" if isinstance(value, str) else f"`{json.dumps(to_jsonable_python(value))}`"


def _values(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return ", ".join(map(_show, arguments))
    if origin in (Union, types.UnionType):
        return ", ".join(dict.fromkeys(map(_values, arguments)))
    if origin in (tuple, list, dict):
        return "mapping" if origin is dict else "list"
    return _values(arguments[0]) if arguments else _TYPE_NAMES.get(annotation, "any")


if __name__ == "__main__":
    print(page(), end="")
