"""Tries a story beside its twin without mishaps, and shrinks one that breaks an invariant."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from clickrank_steps import evaluate, release
from tests.simulation import invariants
from tests.simulation.life import Life


@dataclass(frozen=True)
class Trial:
    violations: list
    runs: int
    releases: int
    clean_runs: int
    clean_holds: list
    worst_rise: float
    """In log loss, from one release to the next, where the logs could tell."""


def lived(story, real=False, sets=(), runs=None):
    """The quick learner goes without column importances and a skew profile, which are slow."""
    with (
        tempfile.TemporaryDirectory(prefix="clickrank-") as folder,
        mock.patch.object(evaluate, "_importance", evaluate._importance if real else lambda *_: ({}, {})),
        mock.patch.object(
            release, "store_release_profile", release.store_release_profile if real else lambda *_: None
        ),
    ):
        return list(Life(story, Path(folder), real=real, sets=sets).live(runs))


def attempt(story, *, real=False, sets=(), with_twin=True):
    twin = replace(story, mishaps=())
    moments, twins = lived(story, real, sets), lived(twin, real, sets) if with_twin else []
    found = invariants.violations(story, moments, twins)
    found += [f"{text}, without any mishap" for text in invariants.violations(twin, twins, twins)]
    clean = invariants.clean_runs(story, twins)
    judged = [m for m in moments if m.release and m.before and invariants.can_be_judged(story, m)]
    return Trial(
        found,
        len(moments) + len(twins),
        sum(bool(moment.release) for moment in moments),
        len(clean),
        [f"seed {story.world.seed}, period {m.period}: {m.reasons[0]}" for m in clean if m.status == "held"],
        max((m.quality.log_loss / m.before.log_loss - 1 for m in judged), default=0),
    )


def shrunk(story, violation, **options):
    """A shorter story that breaks the same invariant: it ends at the violation, and each mishap is needed."""
    period = int(violation.rpartition("(period ")[2].partition(")")[0])
    story = replace(story, periods=period + 1, mishaps=tuple(m for m in story.mishaps if m.start <= period))
    size = len(story.mishaps)
    while size := size // 2 if size > 1 else 0:
        for first in range(len(story.mishaps) - size, -size, -size):
            fewer = replace(story, mishaps=story.mishaps[: max(first, 0)] + story.mishaps[first + size :])
            if fewer != story and any(
                text[0] == violation[0] for text in attempt(fewer, **options).violations
            ):
                story = fewer
    return story
