"""The keys of the store's entries. Each covers all that shapes its entry, and nothing else."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from clickrank import storage
from clickrank.config import Config
from clickrank.config.data import DataConfig
from clickrank.config.model_rules import dynamic_tables
from clickrank.logs.periods.fingerprint import LogFile
from clickrank.storage.store import digest
from clickrank.user_code.sources import OWN_PACKAGES

ROOT = Path(__file__).parents[2]
# By section of the store: the modules that write its entries.
_WRITERS = {
    "days": ("clickrank_steps.parsing",),
    "counts": ("clickrank_steps.network.vocabularies",),
    "live": ("clickrank.live.periods",),
    "transforms": ("clickrank_steps.transform", "clickrank_steps.network.features"),
    "models": ("clickrank_steps.train", "clickrank_steps.network.learner"),
}
_IMPORT = re.compile(rb"^ *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)
_WORD = re.compile(rb"\w+")
_ONLY_WATCH_TRAINING = {
    *("log_interval", "reset_metrics_every_step", "auc_by", "checkpoint_interval", "keep_checkpoints"),
    *("steps_per_execution", "memory_limit_gb", "devices", "tpu", "xla"),
}


@functools.cache
def code(section: str) -> str:
    """A digest of the source and the library versions that make the entries of a section of the store."""
    return closure_digest(_WRITERS[section])


def all_code() -> str:
    return digest([code(section) for section in _WRITERS])


def closure_digest(modules: Iterable[str]) -> str:
    """Of these modules, all of ours that they import, and the versions of the libraries that those import."""
    waiting, found = list(modules), dict[str, str | None]()
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name], imported = _module(name)
            waiting += imported
    return digest({name: version for name, version in found.items() if version})


@functools.cache
def _module(name: str) -> tuple[str | None, list[str]]:
    """The digest of a module of ours or the version of a library, and what importing it imports."""
    package, path = name.rpartition(".")[0], ROOT.joinpath(*name.split("."))
    if name.partition(".")[0] not in OWN_PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            return (None, [package]) if package else (metadata.version(name), [])
        return None, []
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not file.is_file():  # A name that is imported from a module.
        return None, [package]
    source, imported = file.read_bytes(), [package] * bool(package)
    for plain, origin, names in _IMPORT.findall(source):
        imported += (
            [plain.decode()] if plain else [f"{origin.decode()}.{n.decode()}" for n in _WORD.findall(names)]
        )
    return hashlib.sha256(source).hexdigest(), imported


def parsed_key(files: list[LogFile], data: DataConfig) -> str:
    """Of the rows parsed from `files`. An ignored column counts only as a place in a file with no header."""
    by_name = all(file.has_header for file in files)
    columns = [
        None if column.kind == "ignore" else column.model_dump(mode="json", exclude={"max_length"})
        for column in data.columns
        if not (by_name and column.kind == "ignore")
    ]
    return digest([file.content for file in files], columns, _layout(data), code("days"))


def feature_settings(config: Config) -> list[Any]:
    """Each input column with its encoding, then what time and counters add, if anything."""
    settings: list[Any] = [(column, config.features.for_column(column)) for column in config.encoded.inputs]
    counting = config.counter_layout, config.counters.max_keys, config.counters.mark_new, config.window.hours
    settings += [*config.features.crosses, *config.data.of_kind("time", "position")]
    settings += filter(None, [config.code.fingerprint("preprocessing")])
    settings += filter(None, [config.live_layout])
    return settings + ([counting] if config.counter_layout else [])


def recipe(config: Config) -> str:
    """A digest of the settings that shape a model, given its rows."""
    task, checkpoint = config.task, config.training.initial_checkpoint
    stamps = checkpoint and [
        storage.stat(storage.join(checkpoint, n)).stamp for n in storage.walk(checkpoint)
    ]
    return digest(
        (task.label, task.weight, _layout(config.data), feature_settings(config), config.model),
        [config.dynamic.for_table(name) for name in dynamic_tables(config)],
        config.training.model_dump(mode="json", exclude=_ONLY_WATCH_TRAINING | {"initial_checkpoint"}),
        (config.warm_start.enabled, stamps),
        (task.further, config.labels, config.inputs, config.code.fingerprint("model")),
        config.window.learn_newest and (config.window.holdout, config.window.holdout_fraction, task.group),
        *[config.tuning] * config.tuning.enabled,
    )


def _layout(data: DataConfig) -> dict[str, Any]:
    return data.model_dump(
        mode="json", exclude={"path", "query", "columns", "side_tables", "max_bad_fraction"}
    )
