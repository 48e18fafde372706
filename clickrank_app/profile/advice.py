"""The settings that a surveyed log calls for, where they differ from the preset's."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clickrank.config.features import TokenEncoding
from clickrank.config.root import Config
from clickrank.schema.columns import TOKEN_INPUTS, Column
from clickrank.schema.task import Task
from clickrank_app.profile.commented_yaml import Place
from clickrank_app.profile.counter_advice import choose_counters
from clickrank_app.profile.document import ColumnProfile
from clickrank_app.profile.guess import Guess
from clickrank_app.profile.named_periods import NamedPeriods
from clickrank_app.profile.survey import Survey
from clickrank_app.profile.tallies import TokenTally

MAX_VOCABULARY = 1_000_000
MAX_LIST_LENGTH = 256


@dataclass
class Advice:
    settings: dict[str, Any] = field(default_factory=dict)
    comments: dict[Place, str] = field(default_factory=dict)

    def put(self, place: tuple[str, ...], value: Any, comment: str = "") -> None:
        section = self.settings
        for key in place[:-1]:
            section = section.setdefault(key, {})
        section[place[-1]] = value
        self.comments[place] = comment


def advise(survey: Survey, base: Config, follow_periods: bool = True) -> Advice:
    """`follow_periods` is false where the user has said that the log is not to be learnt period by period."""
    advice = Advice()
    tokens = base.features.categorical
    columns = [_fitted(guess, survey) for guess in survey.guesses]
    listed = [written_column(column) for column in columns]
    for key, value in survey.layout.items():
        value = value.model_dump(mode="json", exclude_defaults=True) if key == "requests" else value
        advice.put(("data", key), value, "As found in the log.")
    advice.put(
        ("data", "columns"), listed, "The model reads the kinds dense, categorical, multi_hot and sequence."
    )
    for at, (guess, column) in enumerate(zip(survey.guesses, columns, strict=True)):
        found, tally = survey.profile.columns[column.name], survey.tallies.get(column.name)
        facts = (
            ["always empty"]
            if found.missing == 1
            else [guess.why, *_facts(found, survey.profile.click_rate if column == survey.label else None)]
        )
        if isinstance(tally, TokenTally) and column.kind in ("categorical", "multi_hot"):
            facts.append(_size_table(column, tally, tokens, advice))
        if column.width > 1:
            why = "A vector's numbers mean most together."
            advice.put(("features", "columns", column.name), {"scaling": "standard", "buckets": "none"}, why)
        advice.comments["data", "columns", at] = "; ".join(filter(None, facts))
    if moving := [
        guess.column.name for guess in survey.guesses if guess.moves_with_time and guess.column in columns
    ]:
        advice.put(("checks", "ignore"), moving, "These differ from day to day by nature.")
    if survey.chronology.period and follow_periods:
        _follow_periods(survey, columns, advice)
    return advice


def written_column(column: Column) -> dict[str, Any]:
    """The keys that differ from their defaults, and always a time's zone, which the user should check."""
    return column.model_dump(exclude_defaults=True) | ({"zone": column.zone} if column.kind == "time" else {})


def _follow_periods(survey: Survey, columns: list[Column], advice: Advice) -> None:
    why = "What one run adds."
    fine_time = any(it.kind == "time" for it in columns) and not survey.chronology.dates_only
    if survey.chronology.period == "day" and fine_time:
        why += " For hourly runs, set 1h (or 6h): the time column cuts the files."
    elif survey.chronology.period == "day":
        why += " For hourly runs, set 1h and name the files like 2026-03-01T05.csv."
    advice.put(("window", "period"), survey.chronology.period, why)
    advice.put(
        ("window", "learn_newest"), True, "Train on the newest period too, less a holdout for the gate."
    )
    categorical = [column.name for column in columns if column.kind == "categorical"]
    group = next((column.name for column in columns if column.kind == "group"), None)
    counted, pairs, user, item = choose_counters(survey.sample, survey.label.name, categorical, group)
    if counted:
        advice.put(
            ("counters", "enabled"), True, "Each token's recent impressions and click rate, and its age."
        )
        advice.put(("counters", "columns"), counted, "Each column adds to the model's size.")
    if pairs:
        advice.put(("counters", "pairs"), pairs, "How each user responds in each of these contexts.")
    # Live counts need the traffic as a server sees it: every impression, at its own minute.
    task = Task.of(columns)
    is_whole = not (task.label.out_of or task.sampling_rate or task.label.negative_sampling_rate < 1)
    if counted and task.time and survey.chronology.has_minutes and is_whole:
        advice.put(("counters", "live"), True, "Also count by the minute, once the server is sent feedback.")
        if user and item:
            advice.put(("counters", "user"), user, "The server keeps each user's last clicked items.")
            advice.put(("counters", "item"), item)


def gate_warning(survey: Survey, config: Config, periods: NamedPeriods) -> str | None:
    """Which of the gate's minimums a run on this log alone would miss."""
    rate, gate = survey.profile.click_rate or 0, config.gate
    if rate in (0, 1):
        return f"{'Every' if rate else 'No'} row is a click, so no model can be trained. Check the label."
    rows = int((survey.profile.rows or 0) * config.window.eval_fraction)
    if config.window.learn_newest:  # A period with too few rows waits for the next, and half may be held out.
        rows = (survey.profile.rows or 0) // 2
    elif periods.files:
        rows = sum(survey.rows_by_file[uri] for uri in list(periods.files.values())[-1])
    rarer = int(rows * min(rate, 1 - rate))
    missed = [f"gate.min_rows ({gate.min_rows})"] * (rows < gate.min_rows)
    missed += [f"gate.min_clicks ({gate.min_clicks})"] * (rarer < gate.min_clicks)
    if not missed:
        return None
    return (
        f"This log leaves about {rows} rows to evaluate, {round(rows * rate)} of them clicks. "
        f"A model will train, but {' and '.join(missed)} will hold it back. "
        "Use more rows, or lower the limit."
    )


def _fitted(guess: Guess, survey: Survey) -> Column:
    column, tally = guess.column, survey.tallies.get(guess.column.name)
    if survey.profile.columns[column.name].missing == 1:
        return Column(name=column.name, kind="ignore")
    if column.is_list and isinstance(tally, TokenTally):
        reached = np.cumsum(tally.list_lengths)
        length = min(int(np.searchsorted(reached, 0.99 * reached[-1])), MAX_LIST_LENGTH)
        return column.model_copy(update={"max_length": max(length, column.max_length)})
    return column


def _facts(found: ColumnProfile, click_rate: float | None) -> list[str]:
    facts = []
    if found.kind == "label" and click_rate is not None:
        facts.append(f"{click_rate:.1%} clicks")
    elif found.min is not None:
        facts.append(f"{found.min:g} to {found.max:g}")
    elif found.kind in (*TOKEN_INPUTS, "slice"):
        facts.append(f"{'about ' * bool(found.estimated)}{found.cardinality:,} distinct")
    if found.list_length:
        facts.append(f"{found.list_length.min} to {found.list_length.max} a row")
    return [*facts, f"{found.missing:.0%} missing"] if found.missing >= 0.005 else facts


def _size_table(column: Column, tally: TokenTally, tokens: TokenEncoding, advice: Advice) -> str:
    if not tokens.has_vocabulary:
        return ""
    size = min(tally.frequencies.cardinality(tokens.min_count), tokens.top_k)
    if size > MAX_VOCABULARY:
        why = f"About {size:,} tokens qualify; the rarer ones would cost more memory than they are worth."
        advice.put(("features", "columns", column.name), {"top_k": MAX_VOCABULARY}, why)
        return f"table of {MAX_VOCABULARY:,}"
    return f"table of {size:,} covers {tally.frequencies.coverage(tokens.min_count):.0%}"
