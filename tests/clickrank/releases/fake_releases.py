"""Ledgers whose models are a few sealed bytes."""

import os
from datetime import UTC, datetime
from pathlib import Path

from clickrank.config import Config
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release
from clickrank.storage import store


def ledger_in(folder, deploy=None):
    return Ledger(Config(workdir=str(folder)), deploy)


def candidate(ledger, name):
    """An archived model called `name`, evaluated against what is live now."""
    live = ledger.live()
    release = Release(
        version=0, created=datetime.now(UTC), run_id=name, archive=name, previous=live and live.version
    )
    model = Path(ledger.archive(release).model)
    (model / "variables").mkdir(parents=True)
    (model / "saved_model.pb").write_text(f"graph of {name}")
    (model / "variables" / "variables.index").write_text(name)
    store.seal(str(model))
    return release


def with_releases(folder, names):
    ledger = ledger_in(folder)
    for name in names:
        ledger.push(candidate(ledger, name))
    return ledger


def history(ledger):
    """The models' names in order of release, once it is sure that the serving folder agrees."""
    releases = {release.version: release for release in ledger.releases()}
    root = Path(ledger.serving.root)
    served = os.listdir(root) if root.exists() else []
    for version in served:
        name = releases[int(version)].archive
        assert (root / version / "saved_model.pb").read_text() == f"graph of {name}"
        assert (root / version / "variables" / "variables.index").read_text() == name
    assert max(map(int, served), default=None) == max(releases, default=None)
    assert [release.previous for release in releases.values()] == [None, *releases][: len(releases)]
    return "".join(release.archive for release in releases.values())
