"""Chooses the release that a run continues: the newest one that has learnt nothing it should not have."""

from collections.abc import Iterator
from dataclasses import dataclass

from clickrank.config import Config
from clickrank.config.continuity import code_changes, conflicts_with, dropped_inputs
from clickrank.errors import ConfigError
from clickrank.logs.periods.names import start_of
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release, TrainedOn
from clickrank.releases.verdicts import Overrule
from clickrank.runs.periods import PeriodFiles


def has_seen(release: Release, period: PeriodFiles) -> bool:
    """Whether the release has trained on this very export, or began after the period."""
    if period.start < start_of(release.learnt_since):
        return True
    return any(
        (item.day, item.fingerprint) == (period.day, period.fingerprint) for item in release.trained_on
    )


def overlaps(trained: list[TrainedOn], period: PeriodFiles, start: int = 0) -> bool:
    """Whether training reached the period's rows from `start` on, or a period that is not before it."""
    return any(
        (item.fingerprint == period.fingerprint and item.rows > start)
        or (period.day is not None and start_of(item.day) >= period.start)
        for item in trained
    )


@dataclass(frozen=True)
class Lineage:
    config: Config
    ledger: Ledger
    periods: list[PeriodFiles]
    """Those of the window that are not known to be bad."""
    quarantines: list[Overrule]

    def choose(self, live: Release) -> tuple[Release | None, Release | None, list[str]]:
        """The baseline, the parent, and notes that say why if either is not the live release."""
        notes = []
        baseline = next((release for release in self._ancestors(live) if not self._tainted_by(release)), None)
        if baseline is not live:
            notes.append(
                f"Version {live.version} has learnt from {self._tainted_by(live)}, which is quarantined."
            )
            if baseline and not self.ledger.archive(baseline).has_model():
                baseline = None
        if not (baseline and self.periods and self.config.warm_start.enabled):
            return baseline, None, notes + ["Cold start: no kept release is without it."] * (not baseline)
        parent, why = self._parent(baseline, baseline is live)
        if obstacle := self._obstacle(parent) if parent else why:
            return baseline, None, [*notes, f"Cold start: {obstacle}."]
        assert parent
        if parent is not live:
            notes.append(f"This run goes on from version {parent.version}{f', since {why}' if why else ''}.")
        known = {item.day for item in parent.trained_on}
        changed = [
            period.day for period in self.periods[:-1] if period.day in known and not has_seen(parent, period)
        ]
        notes += [
            f"{name} has changed since version {parent.version} trained on it, so it trains again."
            for name in changed
        ]
        return baseline, parent, notes

    def _ancestors(self, release: Release) -> Iterator[Release]:
        """The release and those before it, without any that were rolled back."""
        yield release
        while previous := self.ledger.get(release.origin).previous:
            yield (release := self.ledger.get(previous))

    def _tainted_by(self, release: Release) -> str | None:
        listed = min((start_of(item.day) for item in release.trained_on), default=0)
        for quarantine in self.quarantines:
            exports = [item.fingerprint for item in release.trained_on if item.day == quarantine.period]
            in_list = quarantine.fingerprint in exports
            older = (
                release.learnt_since
                and start_of(release.learnt_since) <= start_of(quarantine.period) < listed
            )
            if in_list or (older and release.created < quarantine.created):
                return quarantine.period
        return None

    def _parent(self, baseline: Release, is_live: bool) -> tuple[Release | None, str]:
        """The release to continue, and what stands against the baseline if it is another one or none."""
        if baseline.period_hours != self.config.window.hours:
            return None, f"version {baseline.version} learnt from periods of {baseline.period_hours} hours"
        newest = self.periods[-1]
        if not self.config.window.learn_newest:
            if overlaps(baseline.trained_on, newest):
                return None, f"version {baseline.version} has trained on {newest.day} or a later day"
            if is_live and all(has_seen(baseline, period) for period in self.periods[:-1]):
                return None, f"version {baseline.version} has seen every training day"
            return baseline, ""
        why = self._out_of_step(baseline, must_learn=is_live)
        for release in self._ancestors(baseline):
            if (
                not self.ledger.archive(release).can_continue()
                or release.period_hours != baseline.period_hours
            ):
                return (None, why) if why else (release, why)
            if not self._out_of_step(release, must_learn=is_live) and not self._tainted_by(release):
                return release, why
        return None, why

    def _out_of_step(self, release: Release, must_learn: bool) -> str:
        """Why the release cannot take the new periods in their order, without counting any row twice."""
        through = max((start_of(item.day) for item in release.trained_on), default=-1)
        unseen = [period for period in self.periods if not has_seen(release, period)]
        if late := [period.day for period in unseen if period.start <= through]:
            again = any(item.day == late[0] for item in release.trained_on)
            return f"{late[0]} {'was exported again' if again else 'came late'}"
        if through > self.periods[-1].start or (must_learn and not unseen):
            return f"version {release.version} has learnt from {self.periods[-1].day} already"
        return ""

    def _obstacle(self, parent: Release) -> str:
        archive = self.ledger.archive(parent)
        if archive.can_continue() and (edited := code_changes(archive.config(), self.config)):
            return edited[0]
        if archive.can_continue():
            conflicts = conflicts_with(archive.config(), self.config)
        else:
            conflicts = [f"its files in {archive.folder} are damaged"]
        if parent.decided_by:
            return f"version {parent.version} leans on the column {parent.decided_by}"
        dropped = dropped_inputs(archive.config(), self.config) if archive.can_continue() else []
        if leaned := [name for name in dropped if name in parent.leans_on]:
            return f"version {parent.version} leans on the column {leaned[0]}, which is gone"
        # The first release did not look for leaks. Its AUC may show one, and a dropped input be the cure.
        auc, limit = parent.metrics.get("auc") or 0, self.config.gate.max_column_auc
        if dropped and limit and auc >= limit:
            return f"version {parent.version} has AUC {auc:.4f}, and may lean on {', '.join(dropped[:5])}"
        obstacle = f"version {parent.version} cannot be continued: {'; '.join(conflicts[:5])}"
        if conflicts and self.config.warm_start.on_incompatible == "error":
            raise ConfigError(
                f"warm_start: {obstacle}.\nTo start afresh, set warm_start.on_incompatible=cold."
            )
        return obstacle if conflicts else ""
