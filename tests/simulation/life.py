"""Lives through a story with the real steps, ledger, gate and counters, and notes what happened."""

import contextlib
import errno
import gzip
import io
import itertools
import json
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv

from clickrank.config import load_config
from clickrank.errors import ClickrankError
from clickrank.judging.metrics import ScoreHistogram
from clickrank.logs.reader import arrow_schema
from clickrank.releases.ledger import Ledger
from clickrank.runs import health, overruling
from clickrank.runs.rollback import roll_back
from clickrank.storage.local import LocalBackend
from tests.simulation.mishaps import DELIVERY, FAULTS, PERSON
from tests.simulation.quick import QuickLearner, quick_run
from tests.simulation.world import PURCHASE_RATE

_TRUTH_ROWS = 4000


@dataclass(frozen=True)
class Quality:
    """Of a model on fresh rows, by their true probabilities."""

    log_loss: float
    auc: float
    calibration: float
    purchase_calibration: float = 1


@dataclass
class Moment:
    """What stood after the run for one period."""

    period: int
    status: str
    reasons: list
    alerts: list
    warm_start: bool = False
    release: object = None
    """The one that this period's run made."""
    quality: Quality | None = None
    """Of the live model, on the next period."""
    before: Quality | None = None
    """Of the model that the release replaced, on the same rows."""
    banned: set = field(default_factory=set)
    """The periods that a person has quarantined, or rolled back."""
    is_whole: bool = True
    """Whether the serving folder has the live model with the bytes that were released."""


class Life:
    def __init__(self, story, folder, *, real=False, sets=()):
        self.story, self.world, self.logs, self.real = story, story.world, folder / "logs", real
        self.logs.mkdir(parents=True)
        settings = [
            f"data.columns={json.dumps(self.world.columns)}",
            f"window.period={'day' if self.world.hours == 24 else '1h'}",
            f"window.train_days={7 if self.world.hours == 24 else 3}",
            *("window.learn_newest=true", "counters.enabled=true", "counters.columns=[item]", *sets),
        ]
        self.config = load_config(data=str(self.logs), workdir=str(folder / "work"), sets=settings)
        self.now, self.banned, self._due, self._weights = self.world.start(0), set(), {}, {}
        self._period, self._open_until = 0, {}
        self.ledger = Ledger(self.config, clock=lambda: self.now)

    def live(self, runs=None):
        """A `Moment` for each run. `runs` names the periods that have one, if not all do."""
        for period in range(self.story.periods):
            self._period, self.now = period, self.world.start(period + 1) + timedelta(minutes=10)
            for finish in self._due.pop(period, ()):
                finish()
            self._deliver(period)
            if period in (runs or range(self.story.first_run, self.story.periods)):
                for mishap in self.story.at(period, PERSON):
                    self._act(mishap, period)
                yield self._run(period)

    def _deliver(self, period):
        name, kinds = self.world.name(period), {m.kind: m for m in self.story.at(period, DELIVERY)}
        path, text = (
            self.logs / f"{name}.csv",
            self._text(period, 0 if not kinds else self.world.purchase_delay),
        )
        if self.world.has_purchases and self.world.purchase_delay and not kinds:
            for age in range(1, self.world.purchase_delay + 1):
                self._later(period + age, lambda age=age: path.write_bytes(self._text(period, age)))
        if "late" in kinds:
            self._later(period + 1 + int(2 * kinds["late"].size), lambda: path.write_bytes(text))
        elif "future name" in kinds:
            (ahead := self.logs / f"2099{name[4:]}.csv").write_bytes(text)
            self._later(period + 2, lambda: ahead.rename(path))
        elif "growing" in kinds:
            path.write_bytes(
                text[: text.index(b"\n", int(len(text) * (0.55 + 0.4 * kinds["growing"].size))) + 1]
            )
            self._later(period + 1, lambda: path.write_bytes(text))
        elif "cut off" in kinds:
            (self.logs / f"{name}.csv.gz").write_bytes((packed := gzip.compress(text, 1))[: len(packed) // 2])
        else:
            path.write_bytes(text)
        for kind in kinds.keys() & {"renamed", "recompressed"}:
            self._repack(period - 2 - int(2 * kinds[kind].size), kind == "recompressed")

    def _text(self, period, age):
        rows = pa.Table.from_pandas(self.story.logged(period, age), preserve_index=False)
        pyarrow.csv.write_csv(rows, sink := io.BytesIO())
        return sink.getvalue()

    def _later(self, period, finish):
        self._due.setdefault(period, []).append(finish)
        self._open_until[self._period] = period

    def _repack(self, period, compress):
        """Leaves a file alone while more of it is still to come."""
        path = self.logs / f"{self.world.name(period)}.csv"
        if path.exists() and self._open_until.get(period, 0) <= self._period:
            text = gzip.compress(path.read_bytes(), 1) if compress else path.read_bytes()
            path.with_name(f"{path.name}.gz" if compress else f"export_{path.name}").write_bytes(text)
            path.unlink()

    def _act(self, mishap, period):
        """A person's command, which may be refused."""
        target, live = period - 1 - int(3 * mishap.size), self.ledger.live()
        with contextlib.suppress(ClickrankError):
            if mishap.kind == "rollback" and live:
                kept = {item.day for item in roll_back(self.ledger)[0].trained_on}
                self.banned |= {
                    item.day for item in live.trained_on if item.day not in kept and item.day > min(kept)
                }
            elif mishap.kind == "quarantine":
                overruling.overrule(self.config, self.ledger, self.world.name(target), False, "bots")
                self.banned.add(self.world.name(target))
                self._repack(target, compress=True)
            elif honest := [name for name in self.banned if not self._is_spoilt(name)]:
                overruling.overrule(self.config, self.ledger, max(honest), True, "it was right")
                self.banned.remove(max(honest))

    def _is_spoilt(self, name):
        [period] = (at for at in range(self.story.periods) if self.world.name(at) == name)
        return any(mishap.size_at(period) for mishap in self.story.mishaps)

    def _run(self, period):
        previous, rows = self.ledger.live(), self.world.draw(period + 1, _TRUTH_ROWS, 1)
        before = self._quality(previous, rows)
        for mishap in self.story.at(period, FAULTS):
            if mishap.kind == "changed bytes":
                self._change_bytes(mishap)
                continue
            with self._failing(mishap), contextlib.suppress(Exception):
                self._run_once()
        summary, live = self._run_once(), self.ledger.live()
        alerts = health.alerts(self.config, self.ledger, health.last_runs(self.ledger), self.now)
        moment = Moment(
            period, summary.status, summary.reasons, alerts, summary.warm_start, banned=set(self.banned)
        )
        if live:
            is_new = not previous or live.version != previous.version
            moment.release, moment.before = (live, before) if is_new else (None, None)
            weights = self._weights_file(self.ledger.serving.path(live.version)).read_bytes()
            moment.is_whole = self._weights.setdefault(live.archive, hash(weights)) == hash(weights)
            moment.quality = self._quality(live, rows) if is_new else before
        return moment

    def _run_once(self):
        if not self.real:
            return quick_run(self.config, clock=lambda: self.now)
        from pipeline.local import run

        return run(self.config)

    def _weights_file(self, folder):
        return max(
            (path for path in Path(folder).rglob("*") if path.is_file()), key=lambda p: p.stat().st_size
        )

    def _change_bytes(self, mishap):
        """In the served weights, in their archive, or in a parsed period."""
        if live := self.ledger.live():
            days = sorted(self.logs.parent.glob("work/store/days/*/part-*"))
            folders = self.ledger.serving.path(live.version), self.ledger.archive(live).model
            path = [*map(self._weights_file, folders), *days[:1]][int(mishap.size * 100) % (2 + bool(days))]
            if not self.story.at(mishap.start, ["changed bytes"]).index(mishap):  # Never both copies at once.
                content = bytearray(path.read_bytes())
                content[len(content) // 2 : len(content) // 2 + 16] = bytes(range(100, 116))
                path.write_bytes(content)

    @contextlib.contextmanager
    def _failing(self, mishap):
        """At one of the run's writes the disk fills, or all writing ends, or a second run starts."""
        count, moment, struck = itertools.count(), int(mishap.size * (110 if self.real else 70)), []

        def guarded(method, writes):
            def call(backend, uri, *rest):
                if str(uri).startswith(self.config.workdir):
                    if writes and next(count) == moment:
                        self._run_once() if mishap.kind == "two runs at once" else struck.append(True)
                    if struck and (writes or mishap.kind == "kill"):
                        raise OSError(errno.ENOSPC, "No space left on device", uri)
                return method(backend, uri, *rest)

            return call

        methods = {"open_write": True, "create_if_absent": True, "copy": True, "remove": False}
        with mock.patch.multiple(
            LocalBackend, **{m: guarded(getattr(LocalBackend, m), w) for m, w in methods.items()}
        ):
            yield

    def _quality(self, release, rows):
        if not release:
            return None
        if self.real:
            from transforms.scorer import Scorer
        model = (Scorer if self.real else QuickLearner().load)(self.ledger.model_dir(release))
        schema = arrow_schema(self.config.data)
        parsed = (
            pa.Table.from_pandas(rows.assign(kept=1)[schema.names], preserve_index=False)
            .cast(schema)
            .combine_chunks()
        )
        clicks, *further = model.predict(parsed.to_batches()[0])
        scored = ScoreHistogram.of(rows.truth.to_numpy(), clicks)
        purchases = [float(scores.sum() / (PURCHASE_RATE * rows.truth.sum())) for scores in further]
        return Quality(scored.log_loss() or np.inf, scored.auc() or 0, scored.calibration() or 0, *purchases)
