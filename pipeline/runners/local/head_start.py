"""What a run can do before TensorFlow, Beam and TFX have loaded, which takes seconds.

It tries `ingest` with a map that does no work. That finds wrong logs and unchanged runs at once. If there is
parsing to do, a thread begins it while the frameworks load, and ExampleGen finds those chunks done.
"""

import contextlib
import logging
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from clickrank.config import Config
from clickrank.mapping import Stage
from clickrank.releases.ledger import Ledger
from clickrank.runs import lifecycle
from clickrank.runs.summary import StepResult
from clickrank_steps.env import Env, Stop
from clickrank_steps.ingest import ingest
from clickrank_steps.learner import Learner
from clickrank_steps.parsing import parse_ahead, parse_chunk

_MOST_CHUNK_BYTES = 32 << 20
"""The run waits for the chunk that is begun, so a large gzip file is left to ExampleGen."""
_SWITCH_SECONDS = 0.0002
"""After each call of Arrow the thread waits this long for the interpreter, which the imports hold."""


class _Deferred(Exception):
    """Carries the first `Stage` that `ingest` has asked for."""


def look_ahead(config: Config, run_id: str, ledger: Ledger) -> Stage | None:
    """The first work that `ingest` must do, if any. If nothing is new, records that and raises `Stop`."""
    if repairs := ledger.settle():
        lifecycle.record(config, run_id, StepResult(step="Plan", notes=repairs))
    env = Env(run_id, ledger, _defer, cast(Learner, None))  # Ingest trains nothing.
    try:
        ingest(config, env)
    except _Deferred as deferred:
        return deferred.args[0]
    except Stop as stop:
        lifecycle.record(config, run_id, StepResult(step="ExampleGen", status=stop.status, **env.findings))
        raise
    return None


@contextlib.contextmanager
def parsing_meanwhile(stage: Stage | None) -> Iterator[None]:
    if not stage or stage.work is not parse_chunk or "tensorflow" in sys.modules:
        yield
        return
    import pandas  # noqa: F401  (Arrow and Beam both import it, and two threads must not.)

    stop, usual = threading.Event(), sys.getswitchinterval()
    thread = threading.Thread(target=parse_until, args=(stop, stage), daemon=True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(usual)


def parse_until(stop: threading.Event, stage: Stage) -> None:
    try:
        for item in stage.items:
            if stop.is_set() or item[-1].size > _MOST_CHUNK_BYTES:
                return
            parse_ahead(item, *stage.arguments)
    except Exception:  # ExampleGen meets the same fault, and knows what it means for the run.
        logging.getLogger(__name__).debug("Parsing ahead stopped", exc_info=True)


def _defer(
    work: Callable[..., Any], items: Sequence[Any], *arguments: Any, after: Sequence[Stage] = ()
) -> list[Any]:
    if items:
        raise _Deferred(Stage(work, items, arguments))
    return []
