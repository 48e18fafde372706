"""Lives through the days of one site with nobody watching, and notes each broken promise."""

import contextlib
import errno
import itertools
from collections import Counter
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
import pyarrow as pa

from clickrank.config import load_config
from clickrank.judging.metrics import ScoreHistogram
from clickrank.logs.reader import arrow_schema
from clickrank.releases.ledger import Ledger
from clickrank.storage.local import LocalBackend
from tests.soak import world as mishaps
from tests.soak.quick import QuickLearner, quick_run
from tests.soak.world import COLUMNS, World, csv

_TRUTH_ROWS = 20_000


@dataclass
class Tally:
    mishaps: Counter = field(default_factory=Counter)
    runs: int = 0
    releases: int = 0
    clean_runs: int = 0
    clean_holds: int = 0
    worst_auc_drop: float = 0
    worst_log_loss_rise: float = 0
    broken: list = field(default_factory=list)


class Life:
    def __init__(self, folder, seed, *, real=False, sets=(), tally=None, **world):
        self.random = np.random.default_rng(seed)
        self.world, self.logs, self.real, self.tally = (
            World(self.random, **world),
            folder / "logs",
            real,
            tally or Tally(),
        )
        self.logs.mkdir(parents=True)
        settings = [f"data.columns={COLUMNS}", "window.learn_newest=true", "release.keep=9", *sets]
        if real:
            settings += [
                "counters.enabled=true",
                "counters.columns=[ad]",
                "model.deep=false",
                "beam.workers=1",
            ]
        self.config = load_config(data=str(self.logs), workdir=str(folder / "work"), sets=settings)
        self.ledger, self.day, self.last_good = Ledger(self.config), -1, None
        self.harmful, self._live, self._what = {}, None, f"seed {seed}"

    def deliver(self, files, day=None):
        day = self.day if day is None else day
        for path in [*self.logs.glob(f"day_{day}[._ ]*"), *self.logs.glob(f"day_{self.day - 12}[._ ]*")]:
            path.unlink()
        for ending, content in files.items():
            (self.logs / f"day_{day}{ending}").write_bytes(content)

    def next_rows(self):
        self.day += 1
        return self.world.day(self.day)

    def good_day(self):
        self.last_good = self.next_rows()
        self.deliver({".csv": csv(self.last_good)})

    def run(self):
        if self.real:
            from pipeline.local import run
        summary = (run if self.real else quick_run)(self.config)
        self.tally.runs += 1
        return summary

    def watched_run(self):
        summary = self.run()
        self._audit()
        return summary

    def clean_day(self):
        self.good_day()
        summary = self.watched_run()
        self.tally.clean_runs += 1
        self.tally.clean_holds += summary.status != "released"
        return summary

    def start(self):
        for _ in range(2):
            self.good_day()
        self._resumes("the start", 2)
        return self

    def suffer(self, name):
        """One mishap, and then clean days until a release."""
        self.tally.mishaps[name] += 1
        if name in mishaps.HARMFUL or name in mishaps.HARMLESS:
            self._bad_export(name)
        elif name in mishaps.DELIVERY:
            self._bad_delivery(name)
        elif name in mishaps.FAULTS:
            self.good_day()
            with self._fault(name), contextlib.suppress(Exception):
                self.run()
            self._audit()
        else:
            self.world.change_for_good(name)
            for _ in range(self.config.checks.new_normal_after - 1):
                self.good_day()
                self.watched_run()
        self._resumes(name, 2)

    def _bad_export(self, name):
        rows = self.next_rows()
        if name in mishaps.HARMLESS:
            self.deliver(mishaps.HARMLESS[name](rows, self.world.draw(3 * len(rows)), self.random))
        else:
            self.deliver(mishaps.HARMFUL[name](rows, self.last_good, self.random))
            self.harmful[f"day_{self.day}"] = name
        summary = self.watched_run()
        if name in mishaps.HARMLESS and summary.quarantined.get(f"day_{self.day}"):
            self._note(f"{name} was quarantined: {summary.reasons[:1]}")

    def _bad_delivery(self, name):
        rows, day = self.next_rows(), self.day
        if name == "corrected export":
            self.deliver(mishaps.HARMFUL["shuffled labels"](rows, None, self.random))
        elif name == "exported again with more clicks":
            self.deliver(
                {".csv": csv(rows.assign(click=rows.click * (self.random.random(len(rows)) < 0.93)))}
            )
        self.watched_run()
        if name != "missing file":
            self.good_day()
            self.watched_run()
            self.deliver({".csv": csv(rows)}, day)

    def _resumes(self, after, within):
        summaries = []
        while len(summaries) < within and not (summaries and summaries[-1].status == "released"):
            self.good_day()
            summaries.append(self.watched_run())
        if summaries[-1].status != "released" or summaries[-1].trained_through != f"day_{self.day}":
            last = summaries[-1]
            self._note(f"no release after {after}: {last.status} {last.reasons[:2] + last.notes}")

    @contextlib.contextmanager
    def _fault(self, name):
        """At one of the run's writes the disk fills, or all writing ends, or a second run starts."""
        count, moment = itertools.count(), self.random.integers(90 if self.real else 25)
        struck = []

        def guarded(method, writes):
            def call(backend, uri, *rest):
                if str(uri).startswith(self.config.workdir):
                    if writes and next(count) == moment:
                        struck.append(True)
                        if name == "two runs at once":
                            with contextlib.suppress(Exception):
                                self.run()
                    if struck and name != "two runs at once" and (writes or name == "kill"):
                        raise OSError(errno.ENOSPC, "No space left on device", uri)
                return method(backend, uri, *rest)

            return call

        methods = {"open_write": True, "create_if_absent": True, "copy": True, "remove": False}
        with mock.patch.multiple(
            LocalBackend, **{m: guarded(getattr(LocalBackend, m), w) for m, w in methods.items()}
        ):
            yield

    def _audit(self):
        """Compares a new live model with the one before it, on fresh rows of the world as it is."""
        live, before = self.ledger.live(), self._live
        if not live or (before and live.version == before[0]):
            return
        self.tally.releases += 1
        for item in live.trained_on:
            if name := self.harmful.pop(item.day, None):
                self._note(f"version {live.version} has learnt from {item.day}: {name}")
        if len({item.day for item in live.trained_on}) < len(live.trained_on):
            self._note(f"version {live.version} has counted a period twice")
        rows = pa.Table.from_pandas(
            self.world.draw(_TRUTH_ROWS), arrow_schema(self.config.data), preserve_index=False
        )
        self._live = live.version, self._scorer(self.ledger.model_dir(live))
        if before:
            old, new = (
                ScoreHistogram.of(rows["click"].to_numpy(), score(rows)) for _, score in (before, self._live)
            )
            drop, rise, gate = old.auc() - new.auc(), new.log_loss() / old.log_loss() - 1, self.config.gate
            self.tally.worst_auc_drop = max(self.tally.worst_auc_drop, drop)
            self.tally.worst_log_loss_rise = max(self.tally.worst_log_loss_rise, rise)
            if drop > gate.max_possible_auc_drop or rise > gate.max_possible_log_loss_rise:
                self._note(f"version {live.version} is worse: AUC by {drop:.4f}, log loss by {rise:.1%}")

    def _scorer(self, folder):
        if self.real:
            from transforms.scorer import Scorer
        model = Scorer(folder) if self.real else QuickLearner().load(folder)
        return lambda rows: model.predict(rows.combine_chunks().to_batches()[0])[0]

    def _note(self, text):
        self.tally.broken.append(f"{self._what}, day_{self.day}: {text}")


def soak(folder, seed, count, *, real=False, tally=None):
    """`count` mishaps, each kind in turn in a seeded order. The quick model gets clean days between."""
    life = Life(folder, seed, real=real, tally=tally).start()
    kinds = itertools.chain.from_iterable(life.random.permutation(mishaps.MISHAPS) for _ in itertools.count())
    for name in itertools.islice(kinds, count):
        life.suffer(str(name))
        for _ in range(0 if real else life.random.integers(3)):
            life.clean_day()
    return life.tally


def noise_is_released(folder, seed):
    """Whether a first run on a small log, whose labels are coin tosses, releases its model."""
    life = Life(
        folder,
        seed,
        sets=[f"window.learn_newest={bool(seed % 2)}".lower()],
        rows=int(200 * 1.5 ** (seed % 7)),
    )
    for _ in range(2):
        rows = life.next_rows()
        life.deliver({".csv": csv(rows.assign(click=(life.random.random(len(rows)) < 0.2).astype(int)))})
    return life.run().status == "released"
