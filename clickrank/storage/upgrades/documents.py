"""The steps that upgrade stored JSON documents. Each maps the fields and their file to new fields."""

import json
import posixpath
import zlib
from collections.abc import Callable
from typing import Any

from clickrank import storage

Fields = dict[str, Any]

_COLUMN_KEYS_1_0 = {"name", "kind", "threshold", "width", "separator", "max_length", "whole_numbers"}


def _columns_as_written(section: Any) -> Any:
    """Release 1.0 stored exactly these keys for a column, and its models know ids as the log spelt them."""
    if not (isinstance(section, dict) and isinstance(section.get("columns"), list)):
        return section
    columns = [
        column | {"canonical": False}
        if isinstance(column, dict)
        and column.keys() == _COLUMN_KEYS_1_0
        and column["kind"] in ("categorical", "multi_hot", "slice")
        else column
        for column in section["columns"]
    ]
    return section | {"columns": columns}


def _model_inputs(fields: Fields, _uri: str | None) -> Fields:
    return _columns_as_written(fields)


def _config(fields: Fields, _uri: str | None) -> Fields:
    return fields | {"data": _columns_as_written(fields["data"])} if "data" in fields else fields


def _without_removed_settings(fields: Fields, _uri: str | None) -> Fields:
    if not isinstance(tuning := fields.get("tuning"), dict):
        return fields
    removed = ("early_stopping_rows", "validation_fraction")
    return fields | {"tuning": {key: value for key, value in tuning.items() if key not in removed}}


def _saved_state(fields: Fields, uri: str | None) -> Fields:
    """Release 1.0 had a fixed floor for the deep part's share."""
    return {"least_deep_share": 0.5} | fields | {"settings": _config(fields.get("settings", {}), uri)}


def _feature_spec(fields: Fields, uri: str | None) -> Fields:
    """Release 1.0 did not name the dense inputs. The trained model's state has the columns that they were."""
    state = uri and storage.join(posixpath.dirname(uri), "state.json")
    if "dense_names" in fields or not (state and storage.is_file(state)):
        return fields
    slots = [
        column["name"] if column["width"] == 1 else f"{column['name']}[{index}]"
        for column in json.loads(storage.read_bytes(state))["settings"]["data"]["columns"]
        if column["kind"] == "dense"
        for index in range(column["width"])
    ]
    return fields | {"dense_names": [*slots, *(f"{slot} is missing" for slot in slots)]}


def _training_profile(fields: Fields, _uri: str | None) -> Fields:
    """Format 1 listed the commonest ids themselves, where format 2 has their hashes."""

    def hashed(tokens: Fields) -> Fields:
        listed = tokens["listed"]
        return tokens | {"listed": [zlib.crc32(id.encode()) for id in listed], "example": [*listed, None][0]}

    columns = {
        name: column | {"tokens": column.get("tokens") and hashed(column["tokens"])}
        for name, column in fields.get("columns", {}).items()
    }
    return fields | {"columns": columns}


STEPS: list[tuple[str, int, Callable[[Fields, str | None], Fields]]] = [
    ("Config", 1, _config),
    ("Config", 2, _without_removed_settings),
    ("FeatureSpec", 1, _feature_spec),
    ("ModelInputs", 1, _model_inputs),
    ("SavedState", 1, _saved_state),
    ("TrainingProfile", 1, _training_profile),
]
"""The document's class, the last format that needs the step, and the step. They run in this order."""
