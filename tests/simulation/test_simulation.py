"""A short simulation. `make soak` runs the long one."""

import logging

import pytest

from tests.simulation.mishaps import KINDS, Mishap, Story
from tests.simulation.trial import attempt, lived, shrunk
from tests.simulation.world import World


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level(logging.CRITICAL)


def test_each_kind_of_mishap_once():
    mishaps = tuple(Mishap(kind, 5 + 2 * at // 3, size=0.7) for at, kind in enumerate(KINDS))
    trial = attempt(Story(World(0, rows=2000, rate=0.15), 4, mishaps[-1].start + 4, mishaps), with_twin=False)
    assert trial.violations == []
    assert trial.releases >= 8


def test_a_drawn_story_beside_its_twin():
    trial = attempt(Story.drawn(3, runs=8))
    assert (trial.violations, trial.clean_holds) == ([], [])
    assert trial.clean_runs == 8


def test_an_hourly_change_is_held_with_an_alert_until_it_has_lasted_two_days():
    world = World(0, hours=1, rows=1000, rate=0.25, changes_at=14)
    # The checks need no run for each hour: one run judges all that have come since the last.
    moments = lived(Story(world, 13, 63), runs=(13, 14, 61, 62))
    assert [moment.status for moment in moments] == ["released", "held", "held", "released"]
    assert [len(moment.alerts) for moment in moments[:2]] == [0, 1]


def test_it_fails_without_a_guard_and_shrinks_to_the_mishap_that_matters():
    mishaps = (Mishap("renamed", 4), Mishap("lost clicks", 4, size=0.8), Mishap("late", 5))
    story, options = (
        Story(World(0, rows=2000), 3, 6, mishaps),
        {"sets": ["checks.max_click_rate_ratio=null"], "with_twin": False},
    )
    [violation, *_] = attempt(story, **options).violations
    assert shrunk(story, violation, **options) == Story(story.world, 3, 5, mishaps[1:2])
