"""Compares and combines configs. The `recipe`, or training config, is the part that shapes the model."""

import contextlib
import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from clickrank.config.load import validate
from clickrank.config.optimizer import names_another_optimizer
from clickrank.config.origins import Path
from clickrank.config.root import Config
from clickrank.config.sections import Sections
from clickrank.errors import ConfigError

_SECTIONS = (
    "preset",
    "features",
    "counters",
    "model",
    "labels",
    "dynamic",
    "training",
    "warm_start",
    "tuning",
)
_WINDOW = ("period", "learn_newest", "holdout", "holdout_fraction", "train_days", "eval_fraction")
_MACHINE = ("strategy", "devices", "tpu", "memory_limit_gb")
_COLUMNS = ("data", "columns")


class Change(BaseModel, frozen=True):
    """One setting that differs between two configs. A column is named, and is null where it is absent."""

    path: Path
    before: Any
    after: Any

    @property
    def key(self) -> str:
        return ".".join(self.path)

    @property
    def is_setting(self) -> bool:
        """False for a change in the text of a user's function."""
        return self.path[:2] != ("code", "text of")

    def __str__(self) -> str:
        return f"{self.key}: {as_text(self.before)} -> {as_text(self.after)}"


def as_text(value: Any) -> str:
    """A setting's value, as `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def differences(before: Sections, after: Sections) -> list[Change]:
    """The settings that differ, other than the work folder's place and those for one run only."""
    trees = [_tree(before), _tree(after)]
    for tree, config in zip(trees, (before, after), strict=True):
        del tree["workdir"], tree["once"], tree["origins"], tree["code"]["sources"]
        del tree["window"]["as_of"], tree["gate"]["override"]
        tree["code"]["text of"] = {key: _text_digest(config, key) for key in ("model", "preprocessing")}
    return list(_differences(trees[0], trees[1], ()))


def short_columns(config: Sections) -> list[dict[str, Any]]:
    """`data.columns` as a person would write them."""
    return [column.model_dump(mode="json", exclude_defaults=True) for column in config.data.columns]


def value_at(config: Sections, path: Path) -> Any:
    """A setting as a plain value. None if the config does not have it."""
    value: Any = _tree(config)
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def with_paths(config: Sections, values: Mapping[Path, Any]) -> dict[str, Any]:
    """All of the config's settings, with these values. None removes a column, or an item of a mapping."""
    tree = _tree(config)
    for path, value in values.items():
        place = tree
        section: object = config
        for key in path[:-1]:
            place[key] = place.get(key) or {}
            place, section = place[key], vars(section).get(key) if isinstance(section, BaseModel) else None
        place[path[-1]] = copy.deepcopy(value)
        if value is None and not isinstance(section, BaseModel):
            del place[path[-1]]
    columns = tree["data"]["columns"].items()
    tree["data"]["columns"] = [{"name": name, **column} for name, column in columns if "kind" in column]
    return tree


def as_settings(changes: Sequence[Change], config: Sections) -> dict[str, Any]:
    """The part of a config file that makes these changes, given the config that has them."""
    tree: dict[str, Any] = {}
    for change in (change for change in changes if change.is_setting):
        is_column = change.path[:2] == _COLUMNS
        *sections, key = _COLUMNS if is_column else change.path
        place = tree
        for section in sections:
            place = place.setdefault(section, {})
        place[key] = short_columns(config) if is_column else change.after
    return tree


def with_recipe(config: Config, recipe: Config) -> Config:
    """`config` with the recipe of another. Its paths, name, file layout, checks, gate and serving stay."""
    settings, theirs = config.model_dump(mode="json"), recipe.model_dump(mode="json")
    machine = {key: settings["training"][key] for key in _MACHINE}
    settings |= {section: theirs[section] for section in _SECTIONS}
    if recipe.model.embedding_layer == config.model.embedding_layer:  # A TPU's layer needs its TPU.
        settings["training"] |= machine
    settings["window"] |= {key: theirs["window"][key] for key in _WINDOW}
    settings["data"]["columns"] = _columns(settings["data"]["columns"], theirs["data"]["columns"])
    settings["code"] = config.code.with_recipe(recipe.code).model_dump(mode="json")
    settings["data"]["side_tables"] = theirs["data"]["side_tables"]
    inputs = {column.name for column in recipe.data.inputs}
    sliceable = {column.name for column in recipe.data.of_kind("categorical", "slice")}
    sliceable |= {c["name"] for c in settings["data"]["columns"] if c["kind"] == "slice"}
    settings["checks"]["ignore"] = [name for name in config.checks.ignore if name in inputs]
    settings["gate"]["slices"] = [name for name in config.gate.slices if name in sliceable]
    return validate(settings)


def with_values(config: Config, values: Mapping[str, Any]) -> Config:
    """`config` with a value for each dotted key, checked anew. Raises `ConfigError` if they do not fit."""
    settings = config.model_dump(mode="json")
    for key, value in sorted(values.items(), key=lambda item: not item[0].endswith("optimizer.name")):
        *sections, name = key.split(".")
        place = settings
        for section in sections:
            if not isinstance(place.get(section), dict):
                place[section] = {}
            place = place[section]
        if names_another_optimizer(place, {name: value}):
            place.clear()
        place[name] = value
    return validate(settings)


def _tree(config: Sections) -> dict[str, Any]:
    """The config as plain values, with the columns by name."""
    tree = config.model_dump(mode="json")
    tree["data"]["columns"] = {column.pop("name"): column for column in short_columns(config)}
    return tree


def _text_digest(config: Sections, key: str) -> str | None:
    with contextlib.suppress(ConfigError):  # Its file is gone, which a run tells of.
        return (config.code.fingerprint(key) or "")[:8] or None
    return None


def _columns(now: list[dict[str, Any]], recipe: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The recipe's columns. One that the logs have gained since keeps its place, and is not learnt from."""
    by_name = {column["name"]: column for column in recipe}
    gained = {
        c["name"]: c if c["kind"] == "slice" else {"name": c["name"], "kind": "ignore"}
        for c in now
        if c["name"] not in by_name
    }
    if [column["name"] for column in now if column["name"] in by_name] != list(by_name):
        return recipe
    return [(by_name | gained)[column["name"]] for column in now]


def _differences(before: Any, after: Any, path: Path) -> Iterator[Change]:
    if before == after:
        return
    if not (isinstance(before, dict) and isinstance(after, dict)):
        yield Change(path=path, before=before, after=after)
    elif path and names_another_optimizer(before, after):
        was, now = ({k: v for k, v in side.items() if v is not None} for side in (before, after))
        yield Change(path=path, before=was, after=now)
    else:
        for key in before | after:
            yield from _differences(before.get(key), after.get(key), (*path, key))
