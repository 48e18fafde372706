"""Builds the config from its layers: preset, file, options, `--set`."""

import difflib
import os
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from clickrank import storage
from clickrank.config.code import anchor_files
from clickrank.config.optimizer import names_another_optimizer
from clickrank.config.plain_yaml import MAX_BYTES, dump_yaml, parse_yaml
from clickrank.config.retraining import FIRST_RELEASE_LIMITS
from clickrank.config.root import Config
from clickrank.config.sections import DEFAULT_PRESET, DEFAULT_WORKDIR, FORMAT
from clickrank.errors import ConfigError
from clickrank.schema.columns import CRITEO_COLUMNS
from clickrank.storage.documents import refuse_newer
from clickrank.storage.upgrades import upgraded
from clickrank.storage.workdir import CONFIG_HEADING, FIRST_RELEASE_CONFIG, Workdir

_PATH_KEYS = (
    *(("workdir",), ("data", "path"), ("release", "serving_dir"), ("training", "initial_checkpoint")),
    *(("serving", key) for key in ("token_file", "tls_certificate", "tls_key")),
    ("serving", "request_log", "path"),
    ("tuning", "trials_dir"),
)


def preset_names() -> list[str]:
    files = resources.files("clickrank.config") / "presets"
    return sorted(file.name.removesuffix(".yaml") for file in files.iterdir() if file.name.endswith(".yaml"))


def load_config(
    path: str | None = None,
    *,
    data: str | None = None,
    preset: str | None = None,
    workdir: str | None = None,
    as_of: str | None = None,
    sets: Sequence[str] = (),
    remembered: bool = False,
) -> Config:
    """Loads, checks and freezes a config. Later layers win: preset, file, keywords, `sets`.

    Args:
        path: A YAML file. Relative paths in it are relative to its folder.
        sets: `dotted.key=value` items; the value is YAML. `data.columns.NAME` changes a column, or adds it.
        remembered: Without `path`, start from the config of the work folder's last run, if it has one.
    """
    if path is None and remembered:
        workdir = workdir or DEFAULT_WORKDIR
        kept = Workdir(storage.absolute(workdir)).config
        path = kept if storage.is_file(kept) else None
    settings = _read(path) if path else {}
    options = {"data.path": data, "preset": preset, "workdir": workdir, "window.as_of": as_of}
    for key, value in options.items():
        if value is not None:
            settings = _assign(settings, key.split("."), value, key)
    for item in sets:
        key, equals, text = item.partition("=")
        if not equals or not key.strip():
            raise ConfigError(f"--set {item}: expected dotted.key=value, such as training.seed=1.")
        value = text if key == "gate.override" else parse_yaml(text, f"--set {key}")
        if key.startswith("data.columns."):  # An item of the list, which the file need not spell out.
            settings = _merge({"data": {"columns": _inherited_columns(settings)}}, settings)
        settings = _assign(settings, key.strip().split("."), value, key)
    settings = _merge(_preset(settings.get("preset", DEFAULT_PRESET)), settings)
    settings.setdefault("workdir", DEFAULT_WORKDIR)
    config = validate(_anchor(settings, os.getcwd()), path)
    folders = [os.path.dirname(storage.absolute(path))] if path else []
    return config.model_copy(update={"code": config.code.with_sources([*folders, os.getcwd()])})


def validate(settings: Mapping[str, Any], source: str | None = None) -> Config:
    """The config that `settings` spell out in full, with no preset applied."""
    refuse_newer(settings.get("format_version"), FORMAT, source or "config")
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        prefix = f"{source}: " if source else ""
        raise ConfigError("\n".join(prefix + _explain(fault) for fault in error.errors()[:10])) from None


def remember(config: Config) -> None:
    """Stores the lasting settings in the work folder, unless they are for `once`. A user's file stays."""
    if not config.once and (workdir := Workdir(config.workdir)).may_replace_config():
        storage.write_bytes(workdir.config, CONFIG_HEADING + dump_yaml(lasting_settings(config)).encode())


def remembered_config(workdir: str) -> Config | None:
    """The config that the work folder alone stands for, if it has one."""
    return load_config(workdir=workdir, remembered=True) if storage.is_file(Workdir(workdir).config) else None


def lasting_settings(config: Config) -> dict[str, Any]:
    """The config as plain values, less what holds for one run only, and less its work folder's place."""
    settings = config.model_dump(
        mode="json", exclude={"once": True, "window": {"as_of"}, "gate": {"override"}}
    )
    return settings | {"format_version": FORMAT, "workdir": "."}


def _read(path: str) -> dict[str, Any]:
    try:
        with storage.open_read(path) as stream:
            text = stream.read(MAX_BYTES + 1)
        settings = parse_yaml(text, path)
    except ConfigError as error:
        if path.endswith((".yaml", ".yml", ".json")):
            raise
        raise ConfigError(f"{error}\nIf this is a log, name it with --data.") from None
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the config: {error.strerror or error}.") from None
    if not isinstance(settings, dict | None):
        raise ConfigError(f"{path}: a config is a YAML mapping of sections. To name a log, use --data.")
    if FIRST_RELEASE_CONFIG.match(text) and settings and isinstance(checks := settings.get("checks"), dict):
        settings["checks"] = {k: v for k, v in checks.items() if (k, v) not in FIRST_RELEASE_LIMITS.items()}
    return _anchor(upgraded("Config", settings or {}, FORMAT), os.path.dirname(storage.absolute(path)))


def _preset(name: object) -> dict[str, Any]:
    if name not in preset_names():
        raise ConfigError(f"preset: unknown preset {name!r}. Choose from: {', '.join(preset_names())}.")
    text = (resources.files("clickrank.config") / "presets" / f"{name}.yaml").read_bytes()
    return parse_yaml(text, f"preset {name}") or {}


def _inherited_columns(settings: dict[str, Any]) -> list[Any]:
    data = _preset(settings.get("preset", DEFAULT_PRESET)).get("data", {})
    return data.get("columns") or [column.model_dump() for column in CRITEO_COLUMNS]


def _anchor(settings: dict[str, Any], folder: str) -> dict[str, Any]:
    """Makes the paths absolute, so that they mean the same in every step and on every later day."""
    tables = isinstance(data := settings.get("data"), dict) and data.get("side_tables")
    side_paths = [
        ("data", "side_tables", name, "path") for name in (tables if isinstance(tables, dict) else ())
    ]
    for keys in (*_PATH_KEYS, *side_paths):
        value: Any = settings
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if not isinstance(value, str) or not value:
            continue
        if "\0" in value or ("://" in value and not storage.scheme(value)):
            raise ConfigError(
                f"{'.'.join(keys)}: must be a local path, or a gs:// or s3:// URI; received {value!r}."
            )
        settings = _assign(settings, list(keys), storage.absolute(value, folder), ".".join(keys))
    return settings | {"code": anchor_files(settings["code"], folder)} if "code" in settings else settings


def _assign(tree: Any, keys: list[str], value: Any, dotted: str) -> Any:
    if not keys:
        return _merge(tree, value)
    key, *rest = keys
    if isinstance(tree, list) and key.isdecimal() and len(key) < 9 and int(key) < len(tree):
        return [
            _assign(item, rest, value, dotted) if at == int(key) else item for at, item in enumerate(tree)
        ]
    if isinstance(tree, list) and not key.isdecimal() and dotted.strip().startswith(f"data.columns.{key}"):
        names = [item.get("name") if isinstance(item, dict) else None for item in tree]
        columns, at = (tree, names.index(key)) if key in names else ([*tree, {"name": key}], len(tree))
        return _assign(columns, [str(at), *rest], value, dotted)
    if not isinstance(tree, dict | None) or len(keys) > 16:
        raise ConfigError(f"{dotted}: there is no section that could hold {key!r}.")
    tree = tree or {}
    return {**tree, key: _assign(tree.get(key), rest, value, dotted)}


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict) and not names_another_optimizer(base, over):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    return over


def _explain(fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        known = _keys_at(fault["loc"][:-1])
        close = difflib.get_close_matches(str(fault["loc"][-1])[:100], known, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Known keys: {', '.join(known)}."
        return f"{key}: unknown key. {remedy}"
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if not isinstance(fault["input"], dict):
        message += f"; received {repr(fault['input'])[:200]}"
    return f"{key}: {message}." if key else f"{message}."


def _keys_at(location: Sequence[Any]) -> list[str]:
    section: type[BaseModel] = Config
    for key in location:
        if key in section.model_fields:
            section = section_in(section.model_fields[key].annotation) or section
    return list(section.model_fields)


def section_in(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds, directly or inside a list, a mapping or an option."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
