"""Writes a first config for a log."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from clickrank import storage
from clickrank.config.load import load_config
from clickrank.config.plain_yaml import dump_yaml, parse_yaml
from clickrank.config.root import Config
from clickrank.config.sections import FORMAT
from clickrank.config.webhook import as_written
from clickrank.errors import DataError
from clickrank.schema.columns import CRITEO_COLUMNS, INPUT_KINDS
from clickrank_app.profile.advice import Advice, advise, gate_warning, written_column
from clickrank_app.profile.columns import Hints
from clickrank_app.profile.commented_yaml import commented_yaml
from clickrank_app.profile.guess_delay import with_delays
from clickrank_app.profile.guess_ranking import with_ranking_kinds
from clickrank_app.profile.named_periods import named_periods
from clickrank_app.profile.outcome_advice import without_outcomes
from clickrank_app.profile.survey import Survey, survey_log

_MOST_WEEKS = 52
_INTRODUCTION = (
    "Written by `clickrank init`. Check the kinds of the columns: they were guessed from the log.",
    "Five settings say `Decide`. Any key that is not here has its default.",
    "Relative paths start at this file's folder.",
)
_TO_DECIDE = {
    ("name",): "Decide: the name under which the model is served.",
    ("workdir",): "Decide: the folder for releases and reports. It may be in a bucket.",
    ("window", "label_delay"): "Decide: how long clicks take to arrive, such as 30m. Younger rows wait.",
    (
        "window",
        "max_age_hours",
    ): "Decide: fail a run whose newest logs are older. With null, they only alert.",
    ("release", "webhook"): "Decide: where alerts go, as env:VARIABLE or file:PATH with the address.",
}


@dataclass(frozen=True)
class Starter:
    config: Config
    survey: Survey
    warnings: list[str]
    notes: list[str]
    """What was found that needs no action."""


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
    periods = named_periods(path, base.window)
    survey = survey_log(path, base.data, hints, periods=periods, sample_all=True)
    _require_columns(survey, path)
    survey = without_outcomes(survey)
    if base.data.columns == CRITEO_COLUMNS:
        guesses = with_ranking_kinds(survey.guesses, survey.sample)
        if survey.chronology.period and _wants_periods(base, sets):
            guesses = with_delays(guesses, survey.sample, periods.hours)
        survey = replace(survey, chronology=replace(survey.chronology, guesses=guesses))

    advice = advise(survey, base, _wants_periods(base, sets))
    if advice.settings.get("window", {}).get("period") == "week":
        weeks = min(len(survey.chronology.rows_by_day) // 7 + 2, _MOST_WEEKS)
        advice.put(("window", "train_days"), 7 * weeks, "Most days to train on: a thin log needs many.")
    settings: dict[str, Any] = {"format_version": FORMAT, "name": base.name, "workdir": base.workdir}
    settings |= {**({"preset": preset} if preset else {}), **advice.settings}
    settings["data"] = {"path": storage.absolute(path), **settings["data"]}
    advice = Advice(settings, advice.comments)
    config = load_config(sets=[*(f"{key}={dump_yaml(value)}" for key, value in settings.items()), *sets])
    for place, comment in _TO_DECIDE.items():
        _keep(list(place), config, advice, advice.comments.get(place, comment))
    for item in sets:
        _keep(_key(item), config, advice, "From --set.")
    settings["workdir"] = _seen_from(out, settings["workdir"])
    settings["data"]["columns"] = [written_column(column) for column in config.data.columns]
    settings["data"]["path"] = _seen_from(out, settings["data"]["path"])

    held = gate_warning(survey, config, periods)
    footer = [f"{sentence.rstrip('.')}." for sentence in held.split(". ")] if held else []
    text = commented_yaml(settings, advice.comments, header=_INTRODUCTION, footer=footer)
    parse_yaml(text, out)  # Refuses a config too large to be loaded again.
    storage.write_bytes(storage.absolute(out), text.encode())
    return Starter(
        config, survey, [*periods.notes, *survey.warnings, *filter(None, [held])], _notes(survey, config)
    )


def _notes(survey: Survey, config: Config) -> list[str]:
    columns = config.data.columns
    notes = [
        f"{it.column.name} is {it.column.kind}: {it.why}."
        for it in survey.guesses
        if it.why
        and it.column in columns
        and (it.column.kind not in INPUT_KINDS or it.column.of)
        and not (it.column.kind == "ignore" and it.warning)
    ]
    if requests := config.data.requests:
        notes.insert(0, f"Each row is a request, with its candidates in {', '.join(requests.lists)}.")
    days = len(survey.chronology.rows_by_day)
    if survey.chronology.period and config.window.learn_newest:
        source = f"The time column spans {days} days" if days else "The files' names are periods"
        notes.append(f"{source}, so the config learns period by period: see its window section.")
    if days > config.window.train_days + 1:
        notes.append(
            f"A first run leaves out the oldest days: window.train_days is {config.window.train_days}."
        )
    return notes


def _wants_periods(base: Config, sets: Sequence[str]) -> bool:
    is_set = ["window", "learn_newest"] in map(_key, sets)
    return base.window.pattern is not None and (base.window.learn_newest or not is_set)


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
    if not any(it.kind in INPUT_KINDS and it.missing < 1 for it in columns.values()):
        raise DataError(
            f"{path}: beside the label there are only ids and empty columns. "
            "If one is a feature, say so with --kind NAME=categorical."
        )


def _keep(keys: list[str], config: Config, advice: Advice, comment: str) -> None:
    """Copies a setting from the config, where paths are absolute already."""
    value: Any = config.model_dump(mode="json")
    value["release"]["webhook"] = config.release.webhook and as_written(config.release.webhook)
    for depth, key in enumerate(keys):
        if not isinstance(value, dict) or key not in value:
            keys = keys[:depth]
            break
        value = value[key]
    if keys != ["data", "columns"]:
        advice.put(tuple(keys), value, comment)


def _seen_from(config_file: str, path: str) -> str:
    """Relative if the path is below the config's folder, so that the two can move together."""
    folder = os.path.dirname(storage.absolute(config_file)).rstrip("/") + "/"
    if folder == "/" or storage.scheme(path) or not path.startswith(folder):
        return path
    relative = path.removeprefix(folder)
    return f"./{relative}" if relative.startswith("~") else relative
