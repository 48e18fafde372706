"""Runs `clickrank` in a fork of a process that has loaded the frameworks, and freezes it on cue.

The product has no hooks for faults. The fork counts its own file operations, and stops itself with SIGSTOP at
the chosen one. The test then does its harm from outside, and lets it go on.
"""

import itertools
import json
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

ROOT = Path(__file__).parents[2]
PATIENCE = 300
_OPERATIONS = {"open", "os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir"}
_numbers = itertools.count()


@dataclass(frozen=True)
class Moment:
    """Just before a file operation of a phase, or at the phase's end if it makes fewer.

    A phase is `start`, a step, `blessed` (from the Evaluator's end to the push), `push` or `verdict`.
    """

    phase: str
    operation: int = 0
    path: str = ""
    """Only operations on paths that hold this text count."""


@dataclass(frozen=True)
class Refusal:
    """Where nothing can be mounted: writes below `folder` fail with `errno` while `switch` exists."""

    folder: str
    errno: int
    switch: str


@dataclass
class Ended:
    code: int
    stdout: str
    stderr: str

    @property
    def result(self):
        return json.loads(self.stdout)


class Command:
    """A running `clickrank`, in a process group of its own."""

    def __init__(self, arguments, folder, moment=None, refusal=None):
        self.records = folder / f"command-{next(_numbers)}"
        self.records.mkdir()
        job = ([str(argument) for argument in arguments], folder, self.records, moment, refusal)
        self._process = forks().Process(target=_be_the_command, args=job)
        self._process.start()
        self.pid = self._process.pid

    def wait_until_frozen(self):
        def frozen():
            assert self._process.is_alive(), "It ended before its moment: " + self.wait().stderr
            return psutil.Process(self.pid).status() == psutil.STATUS_STOPPED

        wait_until(frozen)
        return self

    def resume(self):
        os.kill(self.pid, signal.SIGCONT)
        return self

    def send(self, number):
        """As a terminal sends Ctrl-C, to the whole group; as `kill` sends the others, to the one process."""
        (os.killpg if number == signal.SIGINT else os.kill)(self.pid, number)
        return self if number == signal.SIGKILL else self.resume()

    def wait(self):
        self._process.join(PATIENCE)
        assert not self._process.is_alive(), "It hangs."
        ended = Ended(
            self._process.exitcode, *((self.records / name).read_text() for name in ("stdout", "stderr"))
        )
        assert "Traceback" not in ended.stdout + ended.stderr, ended.stderr
        return ended

    def operations(self):
        """How many file operations each phase made."""
        return json.loads((self.records / "operations.json").read_text())

    def processes(self):
        """The command lines of those in its group that are alive, whoever their parent has become."""
        found = []
        for process in psutil.process_iter():
            try:
                if os.getpgid(process.pid) == self.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(" ".join(process.cmdline()))
            except (ProcessLookupError, psutil.NoSuchProcess):
                continue
        return found

    def end(self):
        if self._process.is_alive():
            os.killpg(self.pid, signal.SIGKILL)
            self._process.join()


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)


def forks():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.faults.preload"])
    # Python 3.11 does not hand `sys.path` to the fork server.
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):
        multiprocessing.forkserver.ensure_running()
    return context


def _be_the_command(arguments, folder, records, moment, refusal):
    from clickrank_app.cli import main

    os.setsid()
    os.chdir(records)
    os.environ["TMPDIR"] = tempfile.tempdir = str(records)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT), descriptor)
    _Watcher(str(folder), moment, refusal).install()
    sys.argv = ["clickrank", *arguments]
    main()


class _Watcher:
    def __init__(self, folder, moment, refusal):
        self._folder, self._moment, self._refusal = folder, moment, refusal
        self._phase, self._counts = "start", Counter()

    def install(self):
        from clickrank.releases.ledger import Ledger
        from clickrank_app.terminal.step_display import StepDisplay

        started, ended, push = StepDisplay.step_started, StepDisplay.step_ended, Ledger.push

        def step_started(display, name):
            started(display, name)
            self._enter("blessed" if name == "Pusher" else name)

        def step_ended(display, name, *rest):
            self._enter({"Evaluator": "blessed", "Pusher": "verdict"}.get(name, name))
            ended(display, name, *rest)
            Path("operations.json").write_text(json.dumps(self._counts))

        def pushing(ledger, release):
            self._enter("push")
            return push(ledger, release)

        StepDisplay.step_started, StepDisplay.step_ended, Ledger.push = step_started, step_ended, pushing
        sys.addaudithook(self._hear)

    def _enter(self, phase):
        if self._moment and self._moment.phase == self._phase != phase:
            self._freeze()
        self._phase = phase

    def _hear(self, event, details):
        if event not in _OPERATIONS or not str(details[0]).startswith(self._folder):
            return
        path = str(details[1] if event in ("os.rename", "os.link") else details[0])
        moment, refusal = self._moment, self._refusal
        if not moment or moment.path in path:
            self._counts[self._phase] += 1
            if moment and moment.phase == self._phase and self._counts[self._phase] > moment.operation:
                self._freeze()
        if refusal and os.path.exists(refusal.switch):
            writes = details[2] & os.O_CREAT if event == "open" else event not in ("os.remove", "os.rmdir")
            if writes and path.startswith(refusal.folder):
                raise OSError(refusal.errno, os.strerror(refusal.errno), path)

    def _freeze(self):
        self._moment = None
        os.kill(os.getpid(), signal.SIGSTOP)
