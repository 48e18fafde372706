"""Chooses the release that a run continues: the newest one that has learnt nothing it should not have."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from clickrank.config import Config
from clickrank.config.continuity import code_changes, conflicts_with, dropped_inputs
from clickrank.errors import ConfigError
from clickrank.logs.periods.names import start_of
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release, TrainedOn
from clickrank.releases.verdicts import Overrule
from clickrank.runs.periods import Period
from clickrank.runs.split_policy import SplitPolicy


def has_seen(release: Release, period: Period) -> bool:
    """Whether the release has trained on these very rows, or began after the period."""
    if period.start < start_of(release.learnt_since):
        return True
    return any(
        (item.day, item.fingerprint) == (period.day, period.fingerprint) for item in release.trained_on
    )


def rows_learnt(release: Release, period: Period) -> int:
    """How many of the period's first rows the release knows: all, none, or those from before it grew."""
    if has_seen(release, period):
        return period.log.rows
    for item in (item for item in release.trained_on if item.day == period.day and item.head):
        rows = int(item.head.partition("-")[0])
        if rows + 1 < period.log.rows and period.log.content(rows) == item.head:
            return rows + 1
    return 0


def overlaps(trained: list[TrainedOn], period: Period, start: int = 0) -> bool:
    """Whether training reached the period's rows from `start` on, or a period that is not before it."""
    return any(
        (item.fingerprint == period.fingerprint and item.rows > start)
        or (period.day is not None and start_of(item.day) >= period.start)
        for item in trained
    )


@dataclass(frozen=True)
class Lineage:
    config: Config
    split: SplitPolicy
    ledger: Ledger
    releases: Mapping[int, Release]
    """The recent ones, by version."""
    periods: list[Period]
    """Those of the window that have rows and are not known to be bad."""
    quarantines: list[Overrule]

    def choose(self, live: Release) -> tuple[Release | None, Release | None, list[str]]:
        """The baseline, the parent, and notes that say why if either is not the live release."""
        fault = self._fault_of(live)
        notes = [f"Version {live.version} has learnt from {fault}."] if fault else []
        sound = [release for release in self._ancestors(live) if not self._fault_of(release)]
        kept = (release for release in sound if release is live or self.ledger.archive(release).has_model())
        if not (baseline := next(kept, None)):
            return None, None, [*notes, "Cold start: every kept release has trained on it."]
        if not (self.periods and self.config.warm_start.enabled):
            return baseline, None, notes
        parent, why = self._parent(sound[sound.index(baseline) :], must_learn=baseline is live)
        if obstacle := self._obstacle(parent) if parent else why:
            return baseline, None, [*notes, f"Cold start: {obstacle}."]
        assert parent
        if parent is not live:
            notes.append(
                f"This run warm-starts from version {parent.version}{f', since {why}' if why else ''}."
            )
        known = {item.day for item in parent.trained_on}
        for period in (p for p in self.periods if p.day in known and not has_seen(parent, p)):
            change = (
                "has grown, so its new rows train"
                if rows_learnt(parent, period)
                else "has changed, so it trains again"
            )
            notes.append(f"{period.day} {change}: version {parent.version} has trained on it.")
        return baseline, parent, notes

    def _ancestors(self, release: Release) -> Iterator[Release]:
        """The release and those before it, without any that were rolled back."""
        yield release
        while previous := self._get(release.origin).previous:
            yield (release := self._get(previous))
            if previous not in self.releases:  # It is pruned, as all before it are.
                return

    def _get(self, version: int) -> Release:
        return self.releases.get(version) or self.ledger.get(version)

    def _fault_of(self, release: Release) -> str | None:
        """The period that the release should not have learnt from, with the reason."""
        listed = min((start_of(item.day) for item in release.trained_on), default=0)
        for quarantine in self.quarantines:
            in_list = any(
                item.day == quarantine.period and quarantine.holds_for(item.fingerprint)
                for item in release.trained_on
            )
            older = (
                release.learnt_since
                and start_of(release.learnt_since) <= start_of(quarantine.period) < listed
            )
            if in_list or (older and release.created < quarantine.created):
                return f"{quarantine.period}, which is quarantined"
        # A file with a wrong date has been renamed: the release before this one had the logs' own periods.
        if self.periods and self.config.window.as_of is None and release.previous:
            reach = self.periods[-1].start + 24 * self.config.window.train_days
            if start_of(release.eval_day) > reach and self._first_learnt() <= self.periods[-1].start:
                return f"{release.eval_day}, which lies far ahead of the logs and is no longer in them"
        return None

    def _first_learnt(self) -> float:
        """The earliest period that a recent release which can still be served has ended with."""
        starts = (start_of(r.eval_day) for r in self.releases.values() if self.ledger.archive(r).has_model())
        return min(starts, default=math.inf)

    def _parent(self, candidates: list[Release], must_learn: bool) -> tuple[Release | None, str]:
        """The release to continue, and why not the first candidate if it is another one or none."""
        baseline, newest = candidates[0], self.periods[-1]
        if baseline.period_hours != self.split.hours:
            return None, f"version {baseline.version} learnt from periods of {baseline.period_hours} hours"
        if not self.split.trains_later:
            if overlaps(baseline.trained_on, newest):
                return None, f"version {baseline.version} has trained on {newest.day} or a later day"
            if must_learn and all(has_seen(baseline, period) for period in self.periods[:-1]):
                return None, f"version {baseline.version} has seen every training day"
            return baseline, ""
        is_whole = self.ledger.archive(baseline).can_continue()
        damaged = "" if is_whole else f"the files of version {baseline.version} are damaged"
        if not (why := damaged or self._why_cannot_continue(baseline, must_learn)):
            return baseline, ""
        for release in candidates[1:]:
            usable = (
                release.period_hours == baseline.period_hours and self.ledger.archive(release).can_continue()
            )
            if usable and not self._why_cannot_continue(release, must_learn):
                return release, why
        return None, why

    def _why_cannot_continue(self, release: Release, must_learn: bool) -> str:
        """Why the release cannot take the new rows without learning one twice, or a period out of order."""
        through = max((start_of(item.day) for item in release.trained_on), default=-1)
        unseen = [period for period in self.periods if not has_seen(release, period)]
        if late := [p.day for p in unseen if p.start <= through and not rows_learnt(release, p)]:
            again = any(item.day == late[0] for item in release.trained_on)
            return f"{late[0]} {'was exported again' if again else 'came late'}"
        if through > self.periods[-1].start or (must_learn and not unseen):
            return f"version {release.version} has learnt from {self.periods[-1].day} already"
        return ""

    def _obstacle(self, parent: Release) -> str:
        archive = self.ledger.archive(parent)
        if not archive.can_continue():  # Those files have no second copy, but the log can replace them.
            return f"the files of version {parent.version} in {archive.folder} are damaged"
        if edited := code_changes(archive.config(), self.config):
            return edited[0]
        conflicts = conflicts_with(archive.config(), self.config)
        if parent.decided_by:
            return f"version {parent.version} depends on the column {parent.decided_by}"
        dropped = dropped_inputs(archive.config(), self.config)
        if leaned := [name for name in dropped if name in parent.leans_on]:
            return f"version {parent.version} depends on the column {leaned[0]}, which is gone"
        # So high an AUC may show a leak, and a dropped input be the cure.
        auc, limit = parent.metrics.get("auc") or 0, self.config.gate.max_column_auc
        if dropped and limit and auc >= limit:
            return f"version {parent.version} has AUC {auc:.4f}, and may depend on {', '.join(dropped[:5])}"
        obstacle = f"version {parent.version} cannot be continued: {'; '.join(conflicts[:5])}"
        if conflicts and self.config.warm_start.on_incompatible == "error":
            raise ConfigError(
                f"warm_start: {obstacle}.\nTo start afresh, set warm_start.on_incompatible=cold."
            )
        return obstacle if conflicts else ""
