"""Leaves outcomes out of a config, and words the reasons."""

import shlex
from dataclasses import replace

from clickrank.schema.columns import INPUT_KINDS, Column
from clickrank_app.profile.guess import Guess
from clickrank_app.profile.outcomes import SUSPECT_AUC, Suspicion, find_outcomes
from clickrank_app.profile.survey import Survey


def without_outcomes(survey: Survey) -> Survey:
    """Gives the kind `ignore` to the features that are surely outcomes, and warns of the doubtful too."""
    label = survey.label.name
    features = [it.column for it in survey.guesses if it.column.kind in INPUT_KINDS]
    outcomes = find_outcomes(survey.sample, label, features)
    if sum(it.sure for it in outcomes.values()) == len(features):  # A config needs a feature.
        outcomes = {name: replace(it, sure=False) for name, it in outcomes.items()}
    guesses = [
        _judged(it, outcomes[name], label) if (name := it.column.name) in outcomes else it
        for it in survey.guesses
    ]
    return replace(survey, chronology=replace(survey.chronology, guesses=guesses))


def _judged(guess: Guess, outcome: Suspicion, label: str) -> Guess:
    name, kind = guess.column.name, guess.column.kind
    if guess.told or not outcome.sure:
        why = f"may be an outcome: {outcome.evidence}"
        remedy = f"If a server cannot know it before the click, add --kind {shlex.quote(f'{name}=ignore')}"
        if outcome.auc >= SUSPECT_AUC:
            remedy += ". If it can, set gate.max_column_auc to null, or a run may refuse the model"
        return replace(guess, why=why, warning=f"kept, but it {why}. {remedy}")
    why = f"left out as an outcome: {outcome.evidence}"
    if outcome.could_be_label:
        why += f". To predict it too, add {shlex.join(['--label', label, '--label', name])}"
    remedy = "If a server knows it before the click"
    keys = guess.column.model_dump(include={"kind", "width", "weight_separator"}, exclude_defaults=True)
    return Guess(
        # It keeps its separator, so that a change of kind alone brings it back.
        Column(name=name, kind="ignore", **guess.column.model_dump(include={"separator", "whole_numbers"})),
        f"{why}. {remedy}, set {', '.join(f'{key}: {value!r}' for key, value in keys.items())}",
        warning=f"{why}. {remedy}, add --kind {shlex.quote(f'{name}={kind}')}",
    )
