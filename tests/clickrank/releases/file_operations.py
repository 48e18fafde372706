"""Lets a test step in before each file operation."""

import builtins
import contextlib
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

_OPERATIONS = (
    "open",
    "mkdir",
    "rename",
    "replace",
    "link",
    "unlink",
    "rmdir",
    "listdir",
    "sendfile",
    "fsync",
)


@contextlib.contextmanager
def before_each(act):
    """Calls `act(number)` before each operation but its own. Copies go one at a time, in a fixed order."""
    numbers, acting = itertools.count(), []

    def watched(operation):
        def call(*arguments, **options):
            if not acting:
                acting.append(True)
                try:
                    act(next(numbers))
                finally:
                    acting.clear()
            return operation(*arguments, **options)

        return call

    with (
        mock.patch.multiple(os, **{name: watched(getattr(os, name)) for name in _OPERATIONS}),
        mock.patch.object(builtins, "open", watched(open)),
        mock.patch("clickrank.storage.ThreadPoolExecutor", lambda _: ThreadPoolExecutor(1)),
    ):
        yield


def left_by_kills(folder, work):
    """Copies of `folder` as a kill before each of the file operations of `work` would leave it."""
    copies = []
    with before_each(lambda number: copies.append(shutil.copytree(folder, f"{folder}-{number}"))):
        work()
    return copies


def with_interference(folder, work, interfere):
    """Does `work(copy)` once for each of its operations, with `interfere(copy)` just before that one.

    Yields the copy, and the error that `work` raised, if any.
    """
    for chosen in itertools.count():
        copy, reached, error = shutil.copytree(folder, f"{folder}-{chosen}"), [], None

        def act(number, chosen=chosen, copy=copy, reached=reached):
            if number == chosen:
                reached.append(True)
                interfere(copy)

        try:
            with before_each(act):
                work(copy)
        except Exception as raised:
            error = raised
        if not reached:
            assert error is None
            assert chosen > 20
            return
        yield copy, error
