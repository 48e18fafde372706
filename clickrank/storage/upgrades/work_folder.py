"""Upgrades a work folder of release 1.0 or 1.1, whose saved config held every default and the webhook."""

import contextlib
import re
import sqlite3
from importlib import resources
from typing import Any

import yaml

from clickrank import storage

_SAVED_BY_1_0 = re.compile(rb"format_version: 1\nname: .*\npreset: .*\nworkdir: \.\n")
_ADDRESS = re.compile(rb'("webhook": ?)("https?://(?:[^"\\]|\\.)*")')
_WITH_A_CONFIG = ("job.json", "splits.json")


def saved_without_heading(text: bytes) -> bool:
    """Whether release 1.0, which wrote no heading, saved this config."""
    return bool(_SAVED_BY_1_0.match(text))


def without_pinned_defaults(settings: dict[str, Any], stored_format: object) -> dict[str, Any]:
    """A saved config less each value that was its release's default, since the user did not choose it."""
    if stored_format not in (1, 2):
        return settings
    released = yaml.safe_load((resources.files(__package__) / "released_defaults.yaml").read_bytes())
    layers = [released["format_1"]] if stored_format == 1 else []
    layers += [released["presets"].get(settings.get("preset"), {}), released["defaults"]]

    def chosen(section: dict[str, Any], layers: list[Any], prefix: str) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for key, value in section.items():
            defaults = [layer[key] for layer in layers if key in layer]
            if optional := isinstance(value, dict) and released["optional_sections"].get(prefix + key):
                kept[key] = chosen(value, [optional], f"{prefix}{key}.")
            elif defaults and isinstance(value, dict) and isinstance(defaults[0], dict):
                names = [default["name"] for default in defaults if default and "name" in default]
                if names and value.get("name") != names[0]:  # Another optimizer has other defaults.
                    defaults = [dict.fromkeys(value)]
                if inner := chosen(value, [default for default in defaults if default], f"{prefix}{key}."):
                    kept[key] = inner
            elif prefix + key == "data.columns" and isinstance(value, list):
                kept[key] = [chosen(column, [released["column"]], "column.") for column in value]
            elif defaults[:1] != [value]:
                kept[key] = value
        return kept

    return chosen(settings, layers, "")


def holds_an_address(uri: str) -> bool:
    """Whether this job.json was written with the webhook's address in it."""
    return storage.is_file(uri) and bool(_ADDRESS.search(storage.read_bytes(uri)))


def erase_addresses(root: str) -> None:
    """Removes the webhook's address from the copies of the config that a work folder's runs have left."""
    if storage.can(root).open_by_path and storage.is_file(metadata := storage.join(root, "metadata.sqlite")):
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(metadata)) as database:
            database.executescript(
                "UPDATE ExecutionProperty SET string_value = '' WHERE name IN ('config', 'plan_json'); VACUUM"
            )
    for folder in (storage.join(root, name) for name in ("pipeline", "store", "releases")):
        for name in sorted(storage.walk(folder)):
            if name.endswith(_WITH_A_CONFIG) and holds_an_address(uri := storage.join(folder, name)):
                # The size stays, since that is what the folder's seal checks.
                erased = _ADDRESS.sub(lambda at: at[1] + b"null".ljust(len(at[2])), storage.read_bytes(uri))
                storage.write_bytes(uri, erased)
