"""Builds the config from its layers: preset, file, options, `--set`."""

import difflib
import os
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from clickrank import storage
from clickrank.config.code import anchor_files
from clickrank.config.optimizer import names_another_optimizer
from clickrank.config.origins import Origins, Path, leaves
from clickrank.config.plain_yaml import MAX_BYTES, parse_yaml
from clickrank.config.root import Config
from clickrank.config.sections import DEFAULT_PRESET, DEFAULT_WORKDIR, FORMAT, Sections
from clickrank.config.webhook import as_reference
from clickrank.errors import ConfigError
from clickrank.schema.columns import CRITEO_COLUMNS
from clickrank.storage.documents import refuse_newer
from clickrank.storage.upgrades import upgraded, work_folder
from clickrank.storage.workdir import Workdir, is_saved_config

Model = TypeVar("Model", bound=Sections)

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
    sections = read_settings(
        path, data=data, preset=preset, workdir=workdir, as_of=as_of, sets=sets, remembered=remembered
    )
    return validate(sections.model_dump(mode="json"), path)


def read_settings(
    path: str | None = None,
    *,
    data: str | None = None,
    preset: str | None = None,
    workdir: str | None = None,
    as_of: str | None = None,
    sets: Sequence[str] | None = None,
    remembered: bool = False,
) -> Sections:
    """As `load_config`, but the rules that span sections are not checked yet."""
    if path is None and remembered:
        kept = Workdir(storage.absolute(workdir or DEFAULT_WORKDIR)).config
        path, workdir = (kept if storage.is_file(kept) else None), workdir or DEFAULT_WORKDIR
    settings, origins = _read(path) if path else ({}, Origins())
    keywords = {"data.path": data, "preset": preset, "workdir": workdir, "window.as_of": as_of}
    options, paths = [item for item in keywords.items() if item[1] is not None], list[Path]()
    for key, value in [*options, *map(_parse_set, sets or ())]:
        if key.startswith("data.columns."):  # An item of the list, which the file need not spell out.
            settings = merge({"data": {"columns": _inherited_columns(settings)}}, settings)
        settings = _assign(settings, key.split("."), value, key)
        paths += leaves(value, tuple(key.split(".")))
    settings = _anchor(settings, os.getcwd())
    sections = resolve(_anchor({"workdir": DEFAULT_WORKDIR}, os.getcwd()) | settings, path)
    folders = [os.path.dirname(storage.absolute(path))] if path else []
    if "sources" in settings.get("code", {}):  # The config has them, and they are large.
        settings["code"] = {key: value for key, value in settings["code"].items() if key != "sources"}
    origins = origins.model_copy(update={"settings": settings, "options": tuple(paths)})
    code = sections.code.with_sources([*folders, os.getcwd()])
    return sections.model_copy(update={"code": code, "origins": origins})


def resolve(settings: dict[str, Any], source: str | None = None) -> Sections:
    """The sections that the user's `settings` give, with their preset and the defaults."""
    return validate(merge(_preset(settings.get("preset", DEFAULT_PRESET)), settings), source, model=Sections)


def validate(
    settings: Mapping[str, Any],
    source: str | None = None,
    *,
    model: type[Model] = Config,  # type: ignore[assignment]
) -> Model:
    """The config that `settings` spell out in full, with no preset applied."""
    refuse_newer(settings.get("format_version"), FORMAT, source or "config")
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        prefix = f"{source}: " if source else ""
        raise ConfigError("\n".join(prefix + _explain(fault) for fault in error.errors()[:10])) from None


def _parse_set(item: str) -> tuple[str, Any]:
    key, equals, text = item.partition("=")
    if not equals or not key.strip():
        raise ConfigError(f"--set {item}: expected dotted.key=value, such as training.seed=1.")
    return key.strip(), text if key == "gate.override" else parse_yaml(text, f"--set {key}")


def _read(path: str) -> tuple[dict[str, Any], Origins]:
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
    settings, path = settings or {}, storage.absolute(path)
    stored_format, is_saved = settings.get("format_version"), is_saved_config(text)
    settings = upgraded("Config", {"format_version": 1} | settings, FORMAT)  # A user's file may name none.
    settings = work_folder.without_pinned_defaults(settings, stored_format) if is_saved else settings
    settings = _anchor(settings, os.path.dirname(path))
    stored = settings.pop("origins", None)
    if is_saved and Workdir(str(settings.get("workdir"))).config == path:
        return settings, Origins(saved=True, file=stored.get("file") if isinstance(stored, dict) else None)
    return settings, Origins(file=path)


def _preset(name: object) -> dict[str, Any]:
    if name not in preset_names():
        raise ConfigError(f"preset: unknown preset {name!r}. Choose from: {', '.join(preset_names())}.")
    text = (resources.files("clickrank.config") / "presets" / f"{name}.yaml").read_bytes()
    return parse_yaml(text, f"preset {name}") or {}


def _inherited_columns(settings: dict[str, Any]) -> list[Any]:
    data = _preset(settings.get("preset", DEFAULT_PRESET)).get("data", {})
    return data.get("columns") or [column.model_dump(exclude_defaults=True) for column in CRITEO_COLUMNS]


def _anchor(settings: dict[str, Any], folder: str) -> dict[str, Any]:
    """Makes paths absolute, so that they mean the same in every step, and hides the webhook's address."""
    if isinstance(release := settings.get("release"), dict) and isinstance(
        hook := release.get("webhook"), str
    ):
        is_file = hook.startswith("file:") and "\0" not in hook
        hook = (
            f"file:{storage.absolute(hook.removeprefix('file:'), folder)}" if is_file else as_reference(hook)
        )
        settings = _assign(settings, ["release", "webhook"], hook, "release.webhook")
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
        return merge(tree, value)
    key, *rest = keys
    if isinstance(tree, list) and key.isdecimal() and len(key) < 9 and int(key) < len(tree):
        return [
            _assign(item, rest, value, dotted) if at == int(key) else item for at, item in enumerate(tree)
        ]
    if isinstance(tree, list) and not key.isdecimal() and dotted.startswith(f"data.columns.{key}"):
        names = [item.get("name") if isinstance(item, dict) else None for item in tree]
        columns, at = (tree, names.index(key)) if key in names else ([*tree, {"name": key}], len(tree))
        return _assign(columns, [str(at), *rest], value, dotted)
    if not isinstance(tree, dict | None) or len(keys) > 16:
        raise ConfigError(f"{dotted}: there is no section that could hold {key!r}.")
    tree = tree or {}
    return {**tree, key: _assign(tree.get(key), rest, value, dotted)}


def merge(base: Any, over: Any) -> Any:
    """`base` with the settings of `over`, section by section."""
    if isinstance(base, dict) and isinstance(over, dict) and not names_another_optimizer(base, over):
        return base | {key: merge(base.get(key), value) for key, value in over.items()}
    return over


def _explain(fault: Mapping[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        known = _keys_at(fault["loc"][:-1])
        close = difflib.get_close_matches(str(fault["loc"][-1])[:100], known, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Known keys: {', '.join(known)}."
        return f"{key}: unknown key. {remedy}"
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if not isinstance(fault["input"], dict) and key != "release.webhook":
        message += f"; received {repr(fault['input'])[:200]}"
    return f"{key}: {message}." if key else f"{message}."


def _keys_at(location: Sequence[Any]) -> list[str]:
    section: type[BaseModel] = Config
    for key in location:
        if key in section.model_fields:
            section = section_in(section.model_fields[key].annotation) or section
    return [key for key in section.model_fields if key != "origins"]


def section_in(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds, directly or inside a list, a mapping or an option."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
