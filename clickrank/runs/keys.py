"""The keys of the store's entries. Each covers all that shapes its entry, and nothing else."""

import functools
import hashlib
from importlib import metadata
from pathlib import Path
from typing import Any

from clickrank import storage
from clickrank.config import Config
from clickrank.config.data import DataConfig
from clickrank.config.model_rules import dynamic_tables
from clickrank.logs.periods.fingerprint import LogFile
from clickrank.storage.store import digest

ROOT = Path(__file__).parents[2]
# By section of the store: the source that writes an entry, and the libraries that it writes with.
_MAKERS = {
    "days": (
        "clickrank/logs/reader clickrank/logs/periods/parsing.py clickrank/logs/periods/parsed_log.py "
        "clickrank/logs/periods/sketch.py "
        "clickrank/logs/periods/statistics.py transforms/logs.py transforms/tfrecord_log.py",
        "numpy pyarrow tfx-bsl",
    ),
    "pieces": (
        "clickrank/logs/periods/by_time.py clickrank/logs/periods/routing.py "
        "clickrank/logs/periods/side_tables.py",
        "numpy pyarrow",
    ),
    "counts": ("transforms/counting/tokens.py transforms/keys.py", "pyarrow tensorflow"),
    "transforms": (
        "clickrank/schema transforms/counting transforms/encoders transforms/graph transforms/keys.py "
        "transforms/tensors.py components/counters.py components/derivation.py components/transform.py",
        "numpy pyarrow tensorflow tensorflow-transform",
    ),
    "models": ("clickrank/schema trainer", "numpy tensorflow tensorflow-recommenders tf-keras"),
}
_ONLY_WATCH_TRAINING = {
    *("log_interval", "reset_metrics_every_step", "auc_by", "checkpoint_interval", "keep_checkpoints"),
    *("steps_per_execution", "memory_limit_gb", "devices", "tpu", "xla"),
}


@functools.cache
def code(section: str) -> str:
    """A digest of the source and the library versions that make the entries of a section of the store."""
    sources, libraries = _MAKERS[section]
    paths = [ROOT / name for name in sources.split()]
    files = [file for path in paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])]
    content = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return digest(content, [metadata.version(name) for name in libraries.split()])


def all_code() -> str:
    return digest([code(section) for section in _MAKERS])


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
