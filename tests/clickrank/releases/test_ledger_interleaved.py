"""Several runs on one ledger with no lock, under a seeded schedule.

Each run is a thread that moves only when the schedule says so. It halts before each write, and on both sides
of the moment at which its deployment moves the traffic. A killed run never moves again.
"""

import itertools
import shutil
import tempfile
import threading
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.releases.serving_folder import ServingFolder
from tests.clickrank.releases.fake_releases import candidate, history, ledger_in

DEPLOYING, DEPLOYED, WRITING = "deploying", "deployed", "writing"


class Killed(BaseException):
    pass


class Run(threading.Thread):
    def __init__(self, work, fails):
        super().__init__(daemon=True)
        self.work, self.fails = work, fails
        self.at, self.result, self.error, self.killed = WRITING, None, None, False
        self._go, self._halted = threading.Semaphore(0), threading.Semaphore(0)
        self.start()
        self._halted.acquire()

    def run(self):
        try:
            self.result = self.work()
        except (Killed, ClickrankError):
            pass
        except Exception as error:
            self.error = error
        self.at = None
        self._halted.release()

    def halt(self, at):
        if not self.killed:
            self.at = at
            self._halted.release()
            self._go.acquire()
        if self.killed:
            raise Killed

    def step(self):
        self._go.release()
        self._halted.acquire()

    def go_until(self, place):
        while self.at:
            self.step()
            if place in (self.at, "next"):
                break


def halting(operation):
    def call(*arguments):
        if isinstance(run := threading.current_thread(), Run):
            run.halt(WRITING)
        return operation(*arguments)

    return call


places = st.sampled_from([DEPLOYING, DEPLOYED, "next", "end"])
some_run = st.integers(0, 3)


class Runs(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.patches = [
            mock.patch("os.fsync", lambda descriptor: None),
            mock.patch.object(storage, "create_if_absent", halting(storage.create_if_absent)),
            mock.patch.object(storage, "write_bytes", halting(self.write(storage.write_bytes))),
            mock.patch.object(storage, "remove", self.remove(storage.remove)),
            mock.patch.object(ServingFolder, "publish", halting(ServingFolder.publish)),
        ]
        for patch in self.patches:
            patch.start()
        self.folder = Path(tempfile.mkdtemp())
        self.ledger = ledger_in(self.folder / "work", self.deploy)
        self.names = map(chr, itertools.count(ord("a")))
        self.runs, self.seen, self.traffic, self.unheard = [], "", None, False
        self.unnoted = {}

    def write(self, operation):
        def call(uri, content):
            self.unnoted.pop(threading.current_thread(), None)
            operation(uri, content)

        return call

    @staticmethod
    def remove(operation):
        return lambda uri: (halting(operation) if "/ledger/" in uri else operation)(uri)

    def deploy(self, release, model_dir):
        run = threading.current_thread()
        if isinstance(run, Run):
            run.halt(DEPLOYING)
            if run.fails:
                raise ClickrankError("no quota")
        self.traffic = release.archive
        if isinstance(run, Run):
            self.unnoted[run] = release.version
            run.halt(DEPLOYED)

    @property
    def active(self):
        return [run for run in self.runs if run.at]

    def start(self, work, fails, place):
        self.runs.append(run := Run(work, fails))
        run.go_until(place)

    @initialize()
    def two_releases(self):
        for _ in range(2):
            self.ledger.push(candidate(self.ledger, next(self.names)))

    @rule(fails=st.booleans(), place=places)
    def push(self, fails, place):
        release = candidate(self.ledger, next(self.names))
        self.start(lambda: self.ledger.push(release), fails, place)

    @rule(version=st.sampled_from([None, 1, 2]), fails=st.booleans(), place=places)
    def rollback(self, version, fails, place):
        self.start(lambda: self.ledger.rollback(version), fails, place)

    @rule(fails=st.booleans(), place=places)
    def settle(self, fails, place):
        self.start(lambda: self.ledger.settle() or None, fails, place)  # It has no notes here.

    @precondition(lambda self: self.active)
    @rule(which=some_run, place=places)
    def go_on(self, which, place):
        self.active[which % len(self.active)].go_until(place)

    @precondition(lambda self: self.active)
    @rule(which=some_run)
    def kill(self, which):
        run = self.active[which % len(self.active)]
        # The stated limit: a run that was overtaken moves the traffic, and dies before it can write again.
        self.unheard |= self.unnoted.get(run) not in (None, *(it.version for it in self.ledger.unfinished()))
        run.killed = True
        run.go_until("end")

    @invariant()
    def history_is_one_chain_that_only_grows(self):
        before, self.seen = self.seen, history(self.ledger)
        assert self.seen.startswith(before)

    @invariant()
    def a_run_that_was_told_it_won_did(self):
        for run in self.runs:
            assert run.error is None
            assert run.result is None or run.result == self.ledger.get(run.result.version)

    def teardown(self):
        try:
            for run in self.active:
                run.go_until("end")
            if self.seen:
                self.check_at_rest()
        finally:
            for patch in self.patches:
                patch.stop()
            shutil.rmtree(self.folder)

    def check_at_rest(self):
        if not any(run.killed or run.fails for run in self.runs):
            assert self.traffic == self.ledger.live().archive
        self.ledger.settle()
        self.history_is_one_chain_that_only_grows()
        self.a_run_that_was_told_it_won_did()
        assert self.ledger.unfinished() == []
        assert self.unheard or self.traffic == self.ledger.live().archive
        assert self.ledger.push(candidate(self.ledger, "Z")).archive == self.traffic == "Z"


TestRuns = Runs.TestCase
# Shrinking a schedule takes minutes, and fourteen steps can be read as they are.
TestRuns.settings = settings(max_examples=80, stateful_step_count=14, phases=[Phase.generate])


@pytest.fixture
def runs():
    machine = Runs()
    machine.two_releases()
    yield machine
    machine.teardown()


def test_a_slow_deployer_whose_claim_was_abandoned_loses_and_gives_the_traffic_back(runs):
    runs.push(fails=False, place=DEPLOYING)
    runs.settle(fails=True, place="end")
    runs.push(fails=False, place="end")
    runs.go_on(0, "end")
    assert (history(runs.ledger), runs.traffic) == ("abd", "d")
    assert [run.result and run.result.archive for run in runs.runs] == [None, None, "d"]


def test_traffic_that_a_killed_run_moved_comes_back_when_its_claim_is_abandoned(runs):
    runs.push(fails=False, place=DEPLOYED)
    runs.kill(0)
    runs.settle(fails=True, place="end")
    assert (history(runs.ledger), runs.traffic) == ("ab", "c")
    runs.settle(fails=False, place="end")
    assert (history(runs.ledger), runs.traffic) == ("ab", "b")


def test_a_correction_that_is_slow_itself_is_corrected(runs):
    runs.push(fails=False, place=DEPLOYING)
    runs.settle(fails=True, place="end")
    runs.go_on(0, DEPLOYING)
    runs.push(fails=False, place="end")
    runs.go_on(0, "end")
    assert (history(runs.ledger), runs.traffic) == ("abd", "d")
