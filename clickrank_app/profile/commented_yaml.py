"""Writes a config as YAML with comments. Whatever a name or a path holds, it stays text."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)(?:[A-Za-z_/]|\./)[A-Za-z0-9_./-]*")
_COMMENT_COLUMN = 52


class _Representer(RoundTripRepresenter):
    """Writes no exponents, since `parse_yaml` takes `1e+22` for text, as a token may be spelt so."""

    def represent_float(self, data: float) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:float", np.format_float_positional(data, trim="0"))


_Representer.add_representer(float, _Representer.represent_float)
_Representer.add_representer(type(None), SafeRepresenter.represent_none)


def commented_yaml(
    settings: Mapping[str, Any],
    comments: Mapping[Place, str],
    *,
    header: Sequence[str] = (),
    footer: Sequence[str] = (),
) -> str:
    """Text that `parse_yaml` turns back into `settings`. Each column takes one line.

    Args:
        settings: Plain values, as `model_dump(mode="json")` gives them.
        comments: What stands beside the value at each place, such as `("data", "columns", 0)`.
        header: Lines of comment above the settings.
        footer: Lines of comment below them.
    """
    yaml = YAML()
    yaml.Representer, yaml.width = _Representer, 1 << 30
    yaml.indent(mapping=2, sequence=4, offset=2)
    parts = ["".join(f"{_comment(line)}\n" for line in header)]
    for key, value in settings.items():
        yaml.dump(_node({key: value}, comments, ()), text := io.StringIO())
        parts.append(text.getvalue())
    parts.append("".join(f"{_comment(line)}\n" for line in footer))
    return "\n".join(filter(None, parts))


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else "?" for character in text)


def _node(value: Any, comments: Mapping[Place, str], place: Place) -> Any:
    if isinstance(value, str):
        return value if _PLAIN.fullmatch(value) else DoubleQuotedScalarString(value)
    if not isinstance(value, Mapping | list | tuple):
        return value
    keys = list(value) if isinstance(value, Mapping) else range(len(value))
    children = [_node(value[key], comments, (*place, key)) for key in keys]
    if isinstance(value, Mapping):
        keys = [_node(key, {}, ()) for key in keys]
    node = (
        CommentedMap(zip(keys, children, strict=True))
        if isinstance(value, Mapping)
        else CommentedSeq(children)
    )
    if len(place) >= 3 or not (isinstance(value, Mapping) or place == ("data", "columns")):
        node.fa.set_flow_style()
        return node
    for key in keys:
        if text := comments.get((*place, key)):
            node.yaml_add_eol_comment(_comment(text), key, _COMMENT_COLUMN)
    return node
