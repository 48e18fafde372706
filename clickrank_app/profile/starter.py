"""Writes a first config for a log."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clickrank import storage
from clickrank.config.load import load_config
from clickrank.config.plain_yaml import parse_yaml
from clickrank.config.root import Config
from clickrank.config.sections import FORMAT
from clickrank.errors import DataError
from clickrank.logs.periods.window import Window, choose_window
from clickrank_app.profile.advice import Advice, advise, gate_warning
from clickrank_app.profile.columns import Hints
from clickrank_app.profile.survey import Survey, survey_log
from clickrank_app.profile.yaml_text import block, comment, flow

_INTRODUCTION = (
    "Written by `clickrank init`. Check the kinds of the columns: they were guessed from the log.",
    "Any key that is not here has the preset's value. Relative paths start at this file's folder.",
)


@dataclass(frozen=True)
class Starter:
    config: Config
    survey: Survey
    warnings: list[str]


def write_config(
    path: str,
    out: str,
    hints: Hints,
    *,
    preset: str | None = None,
    sets: Sequence[str] = (),
) -> Starter:
    """Surveys the log at `path`. `sets` apply to the reading, and are kept in the config."""
    # Other keys may name the log's columns, and cannot be checked until those are known.
    early = [item for item in sets if _key(item)[0] in ("data", "window") and len(_key(item)) == 2]
    base = load_config(preset=preset, sets=early)
    try:
        window = choose_window(path, base.window)
    except DataError:  # Days that cannot be trained on yet still show the columns.
        window = Window()
    files = [uri for day in window.days.values() for uri in day]
    survey = survey_log(path, base.data, hints, files=files)
    _require_columns(survey, path)

    advice = advise(survey, base)
    settings = {"format_version": FORMAT, **({"preset": preset} if preset else {}), **advice.settings}
    settings["data"] = {"path": storage.absolute(path), **settings["data"]}
    advice = Advice(settings, advice.comments)
    config = load_config(sets=[*(f"{key}={flow(value)}" for key, value in settings.items()), *sets])
    for item in sets:
        _keep(_key(item), config, advice)
    settings["data"]["columns"] = [column.model_dump(exclude_defaults=True) for column in config.data.columns]
    settings["data"]["path"] = _seen_from(out, settings["data"]["path"])

    held = gate_warning(survey, config, window)
    lines = [*map(comment, _INTRODUCTION), *block(settings, advice.comments)]
    lines += ["", *(comment(f"{sentence.rstrip('.')}.") for sentence in held.split(". "))] if held else []
    text = "\n".join(lines) + "\n"
    parse_yaml(text, out)  # Refuses a config too large to be loaded again.
    storage.write_bytes(storage.absolute(out), text.encode())
    return Starter(config, survey, [*window.notes, *survey.warnings, *filter(None, [held])])


def _key(item: str) -> list[str]:
    return item.partition("=")[0].strip().split(".")


def _require_columns(survey: Survey, path: str) -> None:
    columns = survey.profile.columns
    if survey.profile.positives is None:
        likely = [repr(name) for name, found in columns.items() if found.cardinality == 2][:10]
        hint = f" These have two values: {', '.join(likely)}." if likely else ""
        raise DataError(
            f"{path}: no label was found, and training needs one. Name it with --label NAME.{hint}"
        )
    if not any(
        it.kind in ("dense", "categorical", "multi_hot") and it.missing < 1 for it in columns.values()
    ):
        raise DataError(
            f"{path}: beside the label there are only ids and empty columns. "
            "If one is a feature, say so with --kind NAME=categorical."
        )


def _keep(keys: list[str], config: Config, advice: Advice) -> None:
    """Copies what a `--set` left in the config, where paths are absolute already."""
    value: Any = config.model_dump(mode="json")
    for depth, key in enumerate(keys):
        if not isinstance(value, dict) or key not in value:
            keys = keys[:depth]
            break
        value = value[key]
    if keys != ["data", "columns"]:
        advice.put(tuple(keys), value, "From --set.")


def _seen_from(config_file: str, path: str) -> str:
    """Relative if the log is below the config's folder, so that the two can move together."""
    folder = os.path.dirname(storage.absolute(config_file)).rstrip("/") + "/"
    if folder == "/" or storage.scheme(path) or not path.startswith(folder):
        return path
    relative = path.removeprefix(folder)
    return f"./{relative}" if relative.startswith("~") else relative
