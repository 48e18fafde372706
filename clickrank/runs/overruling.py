"""Records `accept` and `quarantine`, which override the data checks."""

import contextlib

from clickrank.config import Config
from clickrank.errors import InputError
from clickrank.logs.periods.fingerprint import identify
from clickrank.logs.periods.names import stamp_of, start_of
from clickrank.logs.periods.window import choose_window
from clickrank.releases.ledger import Ledger
from clickrank.releases.verdicts import Overrule, Verdicts
from clickrank.storage import store


def overrule(
    config: Config, ledger: Ledger, period: str, trusted: bool, reason: str
) -> tuple[list[Overrule], bool]:
    """Records the verdict on a period, or on each period of a day.

    Returns the records, and whether the live model has learnt from any of those periods.
    """
    if not (stamp := stamp_of(period)):
        raise InputError(f"A period is named like day_4, 2026-03-01 or 2026-03-01T05; received {period!r}.")
    hours = config.window.hours if stamp.has_hour else max(config.window.hours, 24)
    first, live, verdicts = stamp.start // hours * hours, ledger.live(), Verdicts(ledger.workdir)
    # The user means the rows that were judged or learnt last, or else those in the logs.
    known: dict[str | None, str] = {}
    with contextlib.suppress(InputError):
        known |= _in_the_logs(config, ledger, range(first, first + hours))
    known |= {item.day: item.fingerprint for item in (live.trained_on if live else [])}
    known |= {
        name: verdict.fingerprint for name, verdict in verdicts.recent(24, until=first + hours - 1).items()
    }
    names = sorted((name for name in known if name and first <= start_of(name) < first + hours), key=start_of)
    if not names:
        newest = ", ".join(sorted(filter(None, known), key=start_of)[-5:]) or "none"
        raise InputError(f"There is no period {period} in the logs or the ledger. Some that are: {newest}.")
    records = [
        Overrule(
            period=name,
            fingerprint=known[name] * trusted,
            trusted=trusted,
            reason=reason,
            created=ledger.clock(),
        )
        for name in names
    ]
    before = verdicts.recent(24, until=first + hours - 1)
    learnt = live is not None and any(
        any(item.day == name for item in live.trained_on)
        or (
            bool(live.learnt_since)
            and start_of(live.learnt_since) <= start_of(name) <= start_of(live.last_training_day)
            and name in before
            and before[name].trusted
        )
        for name in names
    )
    for record in records:
        verdicts.add(record)
    return records, learnt


def _in_the_logs(config: Config, ledger: Ledger, starts: range) -> dict[str | None, str]:
    """The fingerprints of these periods, where the names of the files give the periods."""
    window = choose_window(
        config.data.path or "", config.window, config.task.time, apart_from=ledger.serving.root
    )
    return {
        name: store.digest([file.content for file in identify(uris, config.data, ledger.workdir).values()])
        for name, uris in window.days.items()
        if not window.by_time and start_of(name) in starts
    }
