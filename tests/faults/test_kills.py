"""SIGKILL, SIGTERM and Ctrl-C, at seeded moments of every phase of a run."""

import os
import random
import signal
import subprocess

import psutil
import pytest

from tests.command import COMMAND
from tests.faults.launcher import PATIENCE, ROOT, Moment, wait_until

SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
PHASES = ("start", "ExampleGen", "DataChecks", "Transform", "Trainer", "Evaluator", "blessed", "push")


def stop(site, command, number):
    """Sends the signal, and checks all that it must leave behind. Returns the live version."""
    ended = command.send(number).wait()
    if number == signal.SIGKILL:
        assert ended.code == -number
    else:
        assert ended.code == 128 + number
        assert f"error: Stopped by {number.name}." in ended.stderr
        assert ended.result["status"] in ("failed", "released")
    wait_until(lambda: not command.processes(), seconds=5)
    return site.check()


@pytest.mark.parametrize(
    "phase", [pytest.param(phase, marks=[pytest.mark.quick] * (phase == "blessed")) for phase in PHASES[:-1]]
)
def test_each_signal_in_a_phase(due, history, phase):
    site = due(phase)
    chance = random.Random(phase)
    # In rising order, and within the phase's first half: each run finds what the one before has left.
    operations = sorted(chance.randrange(history.operations[phase] // 2 + 1) for _ in SIGNALS)
    for operation, number in zip(operations, chance.sample(SIGNALS, 3), strict=True):
        moment = Moment(phase, operation, "/store/" if phase == "start" else "")
        if stop(site, site.freeze(moment), number) == 2:  # A run goes on while it says its last words.
            assert number != signal.SIGKILL
            break
    result = site.finish(2)
    assert result["baseline_version"] == 1
    assert result["metrics"] == pytest.approx(history.result["metrics"], abs=2e-3)


@pytest.mark.parametrize("step", ["ExampleGen", "Transform", "Trainer"])
def test_kill_late_in_a_step(due, history, step):
    site, count = due(step), history.operations[step]
    moment = Moment(step, random.Random(step).randrange(count // 2, count))
    assert stop(site, site.freeze(moment), signal.SIGKILL) == 1
    assert site.finish(2)["metrics"] == pytest.approx(history.result["metrics"], abs=2e-3)
    assert [summary["status"] for summary in site.summaries()] == ["released", "failed", "released"]


@pytest.mark.parametrize(
    ("number", "seed"),
    [pytest.param(signal.SIGKILL, 0, marks=pytest.mark.quick), *zip(SIGNALS * 2, range(1, 6), strict=False)],
)
def test_signal_in_the_push(due, history, number, seed):
    site = due()
    moment = Moment("push", random.Random(seed).randrange(history.operations["push"]))
    stop(site, site.freeze(moment), number)
    assert site.finish(2)["metrics"] == history.result["metrics"]


def test_kill_with_the_model_served_and_the_ledger_unfinished(due):
    site = due()
    command = site.freeze(Moment("push", path="000002.outcome.json"))
    assert stop(site, command, signal.SIGKILL) == 2
    assert site.ledger.unfinished()
    assert site.finish(2)["status"] == "released"


def test_kill_in_the_very_first_push(site, history):
    site.copy_of(history.yesterday)
    for name in ("ledger", "serving", "releases", "runs"):
        (site.work / name).rename(site.folder / name)
    command = site.freeze(Moment("push", 6, ".draft-"), "--as-of", "1")
    assert stop(site, command, signal.SIGKILL) is None
    assert site.finish(1, "--as-of", "1")["status"] == "released"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signal_leaves_no_worker_process(due, number):
    site = due()
    assert stop(site, _start_with_a_worker(site), number) == 1
    if number == signal.SIGINT:
        site.finish(2, "--set", "beam.processes=true")


def test_worker_that_outlives_a_kill_holds_no_lock(due):
    site = due()
    command = _start_with_a_worker(site)
    os.killpg(command.pid, signal.SIGSTOP)
    try:
        command.send(signal.SIGKILL).wait()
        assert site.check() == 1
        site.finish(2)
        assert command.processes()
    finally:
        os.killpg(command.pid, signal.SIGKILL)


def test_signals_while_the_frameworks_load(due):
    """The real command, which no launcher has loaded anything for."""
    site = due()
    site.note_inputs()
    for library in ("pydantic_core", "libtensorflow"):
        for number in SIGNALS:
            with subprocess.Popen(
                [*COMMAND, *site.run_arguments],
                cwd=ROOT,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            ) as process:
                _wait_for_library(process.pid, library)
                process.send_signal(number)
                _, stderr = process.communicate(timeout=PATIENCE)
            said = f"error: Stopped by {number.name}. Run the same command again to go on.\n"
            silent, told = (-number, ""), (128 + number, said)
            # Typer loads pydantic as it reads the arguments, about when the run begins to listen.
            listening = [told] if library == "libtensorflow" else [silent, told]
            assert (process.returncode, stderr) in ([silent] if number == signal.SIGKILL else listening)
            assert site.check() == 1
    site.finish(2)


def _wait_for_library(pid, name):
    wait_until(lambda: any(name in area.path for area in psutil.Process(pid).memory_maps()))


def _start_with_a_worker(site):
    command = site.start("--set", "beam.processes=true")
    wait_until(lambda: any("sdk_worker_main" in line for line in command.processes()))
    return command
