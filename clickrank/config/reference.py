"""The config reference, made from the typed config: `python -m clickrank.config.reference`."""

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

A config is one YAML file, and holds only what differs from the defaults: see
[where settings come from](retraining.md#where-settings-come-from). An unknown key is an error. Relative paths
start at the file's folder. Aliases, tags and repeated keys are refused; `no`, `010` and dates stay text.

`make docs` writes this page. In a key, `N` is a position in a list and `NAME` is a name that you choose.
"""
_MAIN, _GARDEN = "The main settings", "For parity with Model Garden"
_MAIN_KEYS = (
    *("name", "workdir", "preset", "data.path", "data.columns.N.name", "data.columns.N.kind"),
    *(
        "window.period",
        "window.learn_newest",
        "window.train_days",
        "window.label_delay",
        "window.max_age_hours",
    ),
    *("counters.enabled", "counters.columns", "counters.live", "gate.min_auc", "gate.slices"),
    *("release.webhook", "release.keep", "serving.workers", "serving.request_log.path"),
)
_GARDEN_KEYS = (
    *("features.categorical.modulo", "model.concat_dense", "model.skip_gather", "model.dcn.use_bias"),
    *("model.dcn.kernel_initializer", "model.dcn.bias_initializer", "model.embedding_layer"),
    *("model.size_threshold", "model.pipelining", "model.sparse_core", "training.dense_optimizer.schedule"),
    *("training.table_gradients", "training.label_smoothing", "training.reset_metrics_every_step"),
    *("training.steps_per_execution", "training.xla", "training.tpu"),
)
_SET_BY_CLICKRANK = ("format_version", "once", "origins", "code.sources")
_ITEM_NAMES: dict[Any, str] = {tuple: ".N", list: ".N", dict: ".NAME"}
_TYPE_NAMES = {int: "integer", float: "number", str: "text", bool: "true, false", type(None): "null"}


class Key(NamedTuple):
    name: str
    values: str
    default: str
    meaning: str


def all_keys(
    section: type[BaseModel] = Config,
    prefix: str = "",
    preset: BaseModel | None = None,
    described: dict[type[BaseModel], str] | None = None,
) -> Iterator[Key]:
    """Every key that a user sets, depth first. A kind of section that occurs twice is spelt out once."""
    described = {} if described is None else described
    for name, field in section.model_fields.items():
        key, inner = prefix + name, section_in(field.annotation)
        if key in _SET_BY_CLICKRANK:
            continue
        default = getattr(preset, name) if preset else field.get_default(call_default_factory=True)
        meaning = " ".join((field.description or "").split())
        if inner is None:
            shown = "required" if field.is_required() and not preset else _show(default)
            yield Key(key, _values(field.annotation), shown, meaning)
            continue
        item = _ITEM_NAMES.get(get_origin(field.annotation), "")
        twin = next(
            (first for kind, first in described.items() if issubclass(inner, kind)),
            None,
        )
        if twin:
            changed = default.model_dump(exclude_defaults=True) if isinstance(default, BaseModel) else default
            yield Key(key + item, f"as `{twin}`", "" if item else _show(changed), meaning)
            continue
        described[inner] = key + item
        if prefix and meaning:
            yield Key(key, {".N": "list", ".NAME": "mapping"}.get(item, "section"), "", meaning)
        inner_default = default if isinstance(default, BaseModel) else None
        yield from all_keys(inner, f"{key}{item}.", inner_default, described)


def page() -> str:
    tables: dict[str, list[Key]] = {_MAIN: []}
    for key in all_keys():
        tables.setdefault(_heading(key.name), []).append(key)
    tables[_MAIN].sort(key=lambda key: _MAIN_KEYS.index(key.name))
    tables[_GARDEN] = tables.pop(_GARDEN)
    lines = [_INTRODUCTION]
    for heading, keys in tables.items():
        lines += [f"## {heading}\n", "| Key | Values | Default | Meaning |", "|---|---|---|---|"]
        for key in keys:
            cells = [f"`{key.name.removeprefix(heading + '.')}`", *key[1:]]
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def _heading(key: str) -> str:
    if key in _MAIN_KEYS:
        return _MAIN
    return (
        _GARDEN if any(f"{key}.".startswith(f"{name}.") for name in _GARDEN_KEYS) else key.partition(".")[0]
    )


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
