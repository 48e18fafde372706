"""Shows that the simulation can fail: with a guard switched off, some story breaks an invariant."""

import contextlib
import math
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

from tests.simulation.mishaps import Story
from tests.simulation.trial import attempt


class Guard(NamedTuple):
    kinds: tuple[str, ...]
    """The mishaps that it is there for."""
    sets: tuple[str, ...] = ()
    patches: dict = {}
    """By dotted name: what stands in for it."""


_NO_GATE = ("gate.override=the gate is off",)
_NO_LEAK_CHECKS = ("checks.max_leak_rise=null", "checks.max_drift=null", "checks.max_missing_change=null")
GUARDS = {
    "click rate check": Guard(("lost clicks",), ("checks.max_click_rate_ratio=null",)),
    "48 hours before a change is normal": Guard(("lost clicks",), ("checks.new_normal_after=2",)),
    "a dead label never becomes normal": Guard(
        ("dead label",), patches={"clickrank.judging.data_checks._is_dead": lambda *_: False}
    ),
    "signatures of a leak": Guard(
        ("leak in a pair", "leak in a value"),
        patches={"clickrank.judging.period_verdicts.find_signatures": lambda *_: []},
    ),
    "all leak checks": Guard(("leak in a number", "leak in a missing value"), _NO_LEAK_CHECKS),
    "AUC fall check and gate": Guard(("shuffled labels",), ("checks.max_auc_fall=null", *_NO_GATE)),
    "repeat check": Guard(("repeated",), ("checks.max_repeated_share=null",)),
    "files dated in the future": Guard(
        ("future name",), patches={"clickrank.logs.periods.window.last_plausible_start": lambda *_: math.inf}
    ),
    "a quarantine outlives its files": Guard(
        ("quarantine",), patches={"clickrank.releases.verdicts.Overrule.holds_for": lambda *_: False}
    ),
    "rows known in other files": Guard(
        ("recompressed",), patches={"clickrank.runs.plan._recognised": lambda period, _: period}
    ),
    "checksums": Guard(("changed bytes",), patches={"clickrank.storage.store._checksum": lambda *_: 0}),
    "alerts": Guard(("dead label",), patches={"clickrank.runs.health.alerts": lambda *_: []}),
}


def first_violation(name, seed, most=8):
    guard = GUARDS[name]
    with contextlib.ExitStack() as stack:
        for target, stand_in in guard.patches.items():
            stack.enter_context(mock.patch(target, stand_in))
        for story in (Story.drawn(at, guard.kinds, runs=10, modest=True) for at in range(seed, seed + most)):
            later = tuple(mishap for mishap in story.mishaps if mishap.start > story.first_run)[:3]
            if found := attempt(replace(story, mishaps=later), sets=guard.sets, with_twin=False).violations:
                return f"seed {story.world.seed}: invariant {found[0]}"
    return None
