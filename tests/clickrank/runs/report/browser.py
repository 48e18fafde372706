"""Headless Chromium, driven through the DevTools protocol on a pipe."""

import contextlib
import json
import os
import signal
import subprocess
import threading

FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


class Page:
    def __init__(self, process):
        self.events = []
        self._process = process
        self._unread = b""
        self._session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def open(self, path, width):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]

    def heard(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while "id" not in (reply := self._receive()):
            pass
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read(1 << 16)
            assert more, "Chromium has ended"
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message


@contextlib.contextmanager
def chromium_page(binary, profile):
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium takes the protocol on descriptors 3 and 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", binary, *FLAGS, *as_root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(
        [*command, f"--user-data-dir={profile}"], start_new_session=True, **pipes
    ) as process:
        watchdog = threading.Timer(120, os.killpg, (process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            yield Page(process)
        finally:
            watchdog.cancel()
            os.killpg(process.pid, signal.SIGKILL)
