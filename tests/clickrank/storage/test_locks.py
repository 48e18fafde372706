import os
import subprocess
import sys
import threading

import pytest

from clickrank.errors import ClickrankError
from clickrank.storage.locks import BusyError, exclusive, holding_archives

_HOLD = """
import fcntl, sys
with open(sys.argv[1], "w") as file:
    fcntl.flock(file, fcntl.LOCK_EX)
    input("held\\n")
"""


def test_second_run_is_refused_until_the_first_has_ended(tmp_path):
    refused = pytest.raises(BusyError, match=rf"Another run .* \(process {os.getpid()}\)")
    with exclusive(str(tmp_path)), refused, exclusive(str(tmp_path)):
        pass
    with exclusive(str(tmp_path)):
        pass


def test_lock_dies_with_its_holder(tmp_path):
    command = [sys.executable, "-c", _HOLD, tmp_path / "run.lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(BusyError), exclusive(str(tmp_path)):
            pass
        holder.kill()
    with exclusive(str(tmp_path)):
        assert int((tmp_path / "run.lock").read_text()) == os.getpid()


def test_work_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ClickrankError, match="Cannot write to"), exclusive(f"{tmp_path}/file/work"):
        pass


def test_rollback_waits_for_a_prune_and_not_for_a_run(tmp_path):
    entered = threading.Event()

    def roll_back():
        with holding_archives(str(tmp_path)):
            entered.set()

    with exclusive(str(tmp_path)):
        with holding_archives(str(tmp_path)):
            threading.Thread(target=roll_back).start()
            assert not entered.wait(0.1)
        assert entered.wait(60)
