"""A rollback takes back a model together with its settings and the data that only its successors learnt."""

from typing import NamedTuple

from clickrank.config.recipes import with_recipe
from clickrank.config.remembered import record_changes, remembered_config
from clickrank.errors import ClickrankError
from clickrank.logs.periods.names import start_of
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.releases.verdicts import Overrule, Verdicts


class Rollback(NamedTuple):
    live: Release
    quarantined: list[str]
    notes: list[str]


def roll_back(
    ledger: Ledger,
    version: int | None = None,
    reason: str | None = None,
    *,
    keep_data: bool = False,
    config_file: str | None = None,
) -> Rollback:
    """Makes `version` live again, by default the release before the live one.

    Args:
        keep_data: Quarantine nothing, since the fault was not in the data.
        config_file: The user's config, if the command was given one.
    """
    quarantined, lifted = list[str](), list[str]()

    def overrule(live: Release, target: Release) -> None:
        """Comes before the model changes, so that no run after a kill learns these periods again."""
        verdicts, now = Verdicts(ledger.workdir), ledger.clock()
        for item in target.trained_on:  # An earlier rollback is being taken back.
            if (earlier := verdicts.overrules.get(str(item.day))) and earlier.by_rollback:
                why = f"version {target.origin}, which learnt it, is live again"
                lifted.append(period := earlier.period)
                verdicts.add(
                    Overrule(
                        period=period, fingerprint=item.fingerprint, trusted=True, reason=why, created=now
                    )
                )
        why = f"only the releases that the rollback to version {target.origin} withdrew had learnt it"
        for period in [] if keep_data else _only_withdrawn_learnt(ledger, live, target):
            quarantined.append(period)
            earlier = verdicts.overrules.get(period)
            if not earlier or earlier.trusted or earlier.fingerprint:
                verdicts.add(
                    Overrule(period=period, trusted=False, reason=why, created=now, by_rollback=True)
                )

    live = ledger.rollback(version, reason, overrule)
    notes = _restore_settings(ledger, live, config_file)
    if lifted:
        notes.append(f"The quarantine of {_listed(lifted)} has ended: version {live.origin} has learnt it.")
    if quarantined:
        notes.append(
            f"Quarantined {_listed(quarantined)}, which only the withdrawn releases had learnt. "
            f"To learn a period again: clickrank accept {quarantined[0]} --reason TEXT. "
            "With --keep-data, a rollback quarantines nothing."
        )
    return Rollback(live, quarantined, notes)


def _only_withdrawn_learnt(ledger: Ledger, live: Release, target: Release) -> list[str]:
    """Oldest first."""
    learnt: set[str] = set()
    while live.origin > target.origin:
        learnt.update(item.day for item in live.trained_on if item.day)
        if not (previous := ledger.get(live.origin).previous):
            break
        live = ledger.get(previous)
    kept = {item.day for item in target.trained_on}
    oldest = min(map(start_of, kept), default=0)  # The target lists only the periods of its own window.
    return sorted((period for period in learnt - kept if start_of(period) > oldest), key=start_of)


def _restore_settings(ledger: Ledger, live: Release, config_file: str | None) -> list[str]:
    """Records the live model's training config for later runs. A fault here is only a note."""
    try:
        if not (now := remembered_config(ledger.workdir.root)):
            return []
        restored = with_recipe(now, ledger.archive(live).config())
        changes = record_changes(now, restored, f"the rollback to version {live.origin}", config_file)
    except (ClickrankError, OSError) as error:
        return [f"The settings of version {live.origin} could not be restored: {error}"]
    note = (
        f"Later runs train with the settings of version {live.origin}: {'; '.join(map(str, changes))}. "
        "Each overrides your config file until you change that key there."
    )
    return [note] if changes else []


def _listed(periods: list[str]) -> str:
    if len(periods) <= 5:
        return ", ".join(periods)
    return f"{len(periods)} periods from {periods[0]} to {periods[-1]}"
