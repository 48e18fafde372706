"""`clickrank serve` as a child process on loopback."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    rest: str
    """The model's URL, without `:predict`."""
    grpc: str


@contextlib.contextmanager
def serving(*arguments: str, environment: Mapping[str, str] | None = None) -> Iterator[Server]:
    """A server that is ready. Its messages go to our stderr."""
    command = [sys.executable, "-m", "clickrank_app", "serve", "--host=127.0.0.1", "--grpc-port=0", "--json"]
    variables = {**os.environ, **(environment or {})}
    with subprocess.Popen(
        [*command, *arguments], stdout=subprocess.PIPE, text=True, env=variables
    ) as process:
        try:
            text = ""
            for line in process.stdout or ():
                text += line
                if line.startswith("}"):
                    break
            else:
                raise subprocess.SubprocessError(f"clickrank serve ended with {process.wait()}.")
            ready = json.loads(text)
            yield Server(process, ready["rest"], ready["grpc"])
        finally:
            process.terminate()
