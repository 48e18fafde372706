"""The release ledger: append-only numbered records, each created only if absent.

A release takes four steps, and a kill between any two leaves the ledger and the serving folder agreed:

1. `N.json` claims the version. It names an archive that is already whole. Nothing is live yet.
2. The model is deployed, and `N.decision.json` says whether to publish or to abandon it.
3. The model appears in the serving folder. From this moment N is live.
4. `N.outcome.json` says so for good, whatever happens to the serving folder. Or `N.abandoned.json` ends it.

Whoever finds an open claim finishes it (`settle`). Its owner may be dead or only slow, so several runs can be
at step 2 at once, and all obey the first decision. The outcome repeats the record, so either file can stand
in for the other if one is damaged.
"""

import contextlib
import logging
import re
from collections.abc import Callable
from datetime import UTC, datetime

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError, InputError
from clickrank.releases import traffic
from clickrank.releases.archive import Archive
from clickrank.releases.record import Release
from clickrank.releases.serving_folder import ServingFolder, is_copy
from clickrank.storage.documents import DamagedError, Document
from clickrank.storage.workdir import Workdir

Deploy = Callable[[Release, str], None]
"""Sends traffic to a release, given its SavedModel's folder. Safe to repeat; if it raises, nothing moved."""

_log = logging.getLogger(__name__)


class LiveChangedError(ClickrankError):
    """Another release or a rollback came first."""


class _Outcome(Document):
    release: Release


class _Decision(Document):
    reason: str | None
    """Why the claim is abandoned. None publishes it."""


class Ledger:
    def __init__(
        self, config: Config, deploy: Deploy | None = None, clock: Callable[[], datetime] | None = None
    ) -> None:
        self.config, self.clock = config, clock or (lambda: datetime.now(UTC))
        self.workdir = Workdir(config.workdir)
        self.serving = ServingFolder(
            config.release.serving_dir or storage.join(config.workdir, "serving", config.name), self._wrote
        )
        self._deploy = deploy
        self._notes = storage.join(self.workdir.ledger, "traffic")

    def releases(self, most: int | None = None) -> list[Release]:
        """Every release that went live, or the newest `most`, oldest first."""
        return [self._read(version) for version in self._versions()[0][-most if most else 0 :]]

    def live(self) -> Release | None:
        published = self._versions()[0]
        return self._read(published[-1]) if published else None

    def get(self, version: int) -> Release:
        published = self._versions()[0]
        if version not in published:
            known = ", ".join(map(str, published[-20:])) or "none"
            raise InputError(f"There is no version {version} in {self.workdir.root}. Versions: {known}.")
        return self._read(version)

    def require_live(self) -> Release:
        if live := self.live():
            return live
        raise InputError(f"{self.workdir.root} has no release. Run `clickrank run`, or pass --workdir.")

    def archive(self, release: Release) -> Archive:
        return Archive(storage.join(self.workdir.archives, release.archive))

    def has_claim_after(self, version: int) -> bool:
        """Whether a later release is live or under way. Unlike `live`, it does not list the ledger."""
        while storage.is_file(self._uri(version + 1, ".abandoned")):
            version += 1
        return storage.is_file(self._uri(version + 1))

    def known_columns(self) -> list[str]:
        """The name of every column that the log has had: in this config, or in that of any release."""
        live = self.live()
        names = {*(column.name for column in self.config.data.all_columns), *(live.columns if live else ())}
        for name in () if live and live.columns else storage.children(self.workdir.archives):
            with contextlib.suppress(OSError, ClickrankError):
                data = Archive(storage.join(self.workdir.archives, name)).config().data
                names.update(column.name for column in data.all_columns)
        return sorted(names)

    def unfinished(self) -> list[Release]:
        """The claims that `settle` would finish."""
        claims = []
        for version in self._versions()[1]:
            with contextlib.suppress(DamagedError):
                claims.append(self._read(version))
        return claims

    def model_dir(self, release: Release) -> str:
        """Its SavedModel: in the serving folder, or in the archive if it is gone from there or damaged."""
        version, archive = release.version, self.archive(release)
        served = self.serving.is_whole(version) or (self.serving.has(version) and not archive.has_model())
        return self.serving.path(version) if served else archive.model

    def check_serving_folder(self) -> None:
        """Raises `InputError` if a server would take an entry that is not ours for the newest. Only reads."""
        self.serving.refuse_foreign(max(self._versions()[0], default=0))

    def push(self, release: Release) -> Release:
        """Makes `release` live under the next version, provided `release.previous` still is live."""
        self.settle(restore=False)
        if claim := self._claim(release):
            try:
                self._publish(claim)
            finally:
                self._correct_traffic()
            return claim
        self.settle(restore=False)
        live = self.live()
        if live and (live.archive, live.previous) == (release.archive, release.previous):
            return live
        raise LiveChangedError(
            f"The live release changed meanwhile (it was {release.previous or 'none'}), "
            "so nothing was pushed. Run the command again."
        )

    def rollback(
        self,
        version: int | None = None,
        reason: str | None = None,
        prepare: Callable[[Release, Release], None] = lambda _live, _target: None,
    ) -> Release:
        """Releases an earlier model again under a new, highest version, which TensorFlow Serving follows.

        `prepare` gets the live release and the one that will replace it, just before it does.
        """
        # Chosen before settling, which may change what is live from what the user saw.
        target = self.get(self._step_back() if version is None else version)
        self.settle(restore=False)
        live = self.require_live()
        if target.origin == live.origin:
            self.settle()
            return live
        self._repair_archive(target)
        if not self.archive(target).has_model():
            raise InputError(f"Version {target.version} was pruned or is damaged. See `clickrank releases`.")
        prepare(live, target)
        changes = {"previous": live.version, "restores": target.origin, "reason": reason}
        return self.push(target.model_copy(update=changes))

    def settle(self, *, restore: bool = True) -> list[str]:
        """Finishes an interrupted release.

        With `restore`, also repairs either copy of the live model from the other, and returns notes on that.
        """
        self.check_serving_folder()
        for version in self._versions()[1]:
            if self._deploy:  # Its owner may have been killed just after it moved the traffic.
                traffic.note(self._notes, version)
            try:
                release = self._read(version)
            except DamagedError as error:
                if self.serving.has(version):
                    raise
                self._decide(version, error, overrule=True)
                continue
            try:
                self._publish(release)
            except ClickrankError as error:
                _log.warning("Version %d was abandoned: %s", version, error)
        self._correct_traffic()
        if not (live := self.live() if restore else None):
            return []
        archive, served = self.archive(live).model, self.serving.path(live.version)
        repaired = [(archive, served)] if self._repair_archive(live) else []
        if not self.serving.is_whole(live.version) and self.archive(live).has_model():
            self.serving.publish(archive, live.version)
            repaired.append((served, archive))
        return [f"{folder} was damaged or gone, and is repaired from {copy}." for folder, copy in repaired]

    def _repair_archive(self, release: Release) -> bool:
        if self.archive(release).has_model():
            return False
        for version in filter(self.serving.is_whole, {release.version, release.origin}):
            storage.copy_tree(self.serving.path(version), self.archive(release).model)
            return True
        return False

    def _step_back(self) -> int:
        live = self.require_live()
        if live.restores and live.version in self._versions()[1]:
            return live.restores  # To repeat an interrupted rollback is to finish it, not to go further back.
        previous = self._read(live.origin).previous
        if previous is None:
            raise InputError(f"There is no release before version {live.origin} to roll back to.")
        return previous

    def _claim(self, release: Release) -> Release | None:
        """Takes the next version, unless another release has come, or is coming, after `release.previous`."""
        published, pending, highest = self._versions()
        if pending or max(published, default=None) != release.previous:
            return None
        fields = {"version": highest + 1, "created": self.clock(), "columns": self.known_columns()}
        claim = release.model_copy(update=fields)
        return claim if storage.create_if_absent(self._uri(claim.version), claim.to_bytes()) else None

    def _publish(self, release: Release) -> None:
        version, archive = release.version, self.archive(release)
        if not self.serving.has(version):
            damaged = not archive.has_model()
            fault: Exception | None = None
            if damaged:
                fault = ClickrankError(f"{archive.model} is damaged, so it was not released. Run again.")
            elif self._deploy and not storage.is_file(self._uri(version, ".decision")):
                try:
                    self._deploy(release, archive.model)
                except Exception as error:
                    fault = error
                else:
                    traffic.note(self._notes, version)
            if (reason := self._decide(version, fault, overrule=damaged)) is not None:
                raise fault or LiveChangedError(f"Another run abandoned version {version}: {reason}")
            self.serving.publish(archive.model, version)
        storage.create_if_absent(self._uri(version, ".outcome"), _Outcome(release=release).to_bytes())

    def _decide(self, version: int, fault: Exception | None, *, overrule: bool) -> str | None:
        """Proposes to publish, or with a `fault` to abandon. Returns why the claim is abandoned, if it is.

        Only a claim that nobody can publish, as its files are damaged, may `overrule` the first decision.
        """
        uri, decision = self._uri(version, ".decision"), _Decision(reason=str(fault) if fault else None)
        if not storage.create_if_absent(uri, decision.to_bytes()) and not overrule:
            try:
                decision = _Decision.load(uri)
            except DamagedError as error:
                decision = _Decision(reason=None if self.serving.has(version) else str(error))
        if decision.reason is not None:
            storage.create_if_absent(self._uri(version, ".abandoned"), decision.to_bytes())
        return decision.reason

    def _correct_traffic(self) -> None:
        def settled() -> Release | None:
            published, pending, _ = self._versions()
            return self._read(published[-1]) if published and not pending else None

        if deploy := self._deploy:
            traffic.correct(self._notes, settled, lambda live: deploy(live, self.archive(live).model))

    def _wrote(self, version: int) -> bool:
        """Whether the serving folder's entry of this number, if there is one, came from this ledger."""
        try:
            return is_copy(self.serving.path(version), self.archive(self._read(version)).model)
        except DamagedError:
            return storage.is_file(self._uri(version)) and is_copy(self.serving.path(version), None)

    def _uri(self, version: int, suffix: str = "") -> str:
        return storage.join(self.workdir.ledger, f"{version:06d}{suffix}.json")

    def _versions(self) -> tuple[list[int], list[int], int]:
        """The versions that went live, those without an outcome, and the highest ever claimed."""
        files: dict[int, set[str]] = {}
        for name in storage.children(self.workdir.ledger):
            if match := re.fullmatch(r"(\d+)(|\.decision|\.outcome|\.abandoned)\.json", name):
                files.setdefault(int(match[1]), set()).add(match[2])
        # A version that reached the serving folder is live, even if a peer has abandoned its claim.
        pending = sorted(
            version
            for version, kinds in files.items()
            if ".outcome" not in kinds and (".abandoned" not in kinds or self.serving.has(version))
        )
        published = [
            version
            for version, kinds in sorted(files.items())
            if ".outcome" in kinds or (version in pending and self.serving.has(version))
        ]
        return published, pending, max(files, default=0)

    def _read(self, version: int) -> Release:
        try:
            return Release.load(self._uri(version))
        except (DamagedError, FileNotFoundError) as error:
            try:
                return _Outcome.load(self._uri(version, ".outcome")).release
            except (DamagedError, FileNotFoundError):
                raise DamagedError(f"{error} Restore the ledger's record from a backup.") from None
