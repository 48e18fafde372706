"""Parses the first chunks of the new logs while the frameworks load, which leaves a core idle for seconds."""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator

from clickrank import storage
from clickrank.logs.periods.parsing import store_chunk
from clickrank.logs.reader import plan_log, read_chunk
from clickrank.runs.new_columns import may_lack
from clickrank.runs.periods import parsed_log
from clickrank.runs.plan import RunPlan
from clickrank.storage import store

_MOST_CHUNK_BYTES = 32 << 20
"""The run waits for the chunk that is begun, so a large gzip file is left to ExampleGen."""
_SWITCH_SECONDS = 0.0002
"""After each call of Arrow the thread waits this long for the interpreter, which the imports hold."""


@contextlib.contextmanager
def parsing_ahead(plan: RunPlan | None) -> Iterator[dict[str, int]]:
    """By the store's key: how many of its chunks are stored when the block has ended."""
    done: dict[str, int] = {}
    # Without the folder's lock, another run could clear the unfinished entry.
    if not plan or "tensorflow" in sys.modules or not storage.can(plan.workdir.root).lock:
        yield done
        return
    import pandas  # noqa: F401  (Arrow and Beam both import it, and two threads must not.)

    stop, usual = threading.Event(), sys.getswitchinterval()
    thread = threading.Thread(target=parse_until, args=(stop, plan, done), daemon=True)
    sys.setswitchinterval(_SWITCH_SECONDS)
    thread.start()
    try:
        yield done
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(usual)


def parse_until(stop: threading.Event, plan: RunPlan, done: dict[str, int]) -> None:
    config = plan.config
    try:
        for key, files in {key: files for p in plan.periods for key, files in p.sources.items()}.items():
            if stop.is_set() or store.can_reuse((log := parsed_log(config, key)).folder):
                continue
            uris, lacking = [file.uri for file in files], may_lack(key, config)
            chunks = plan_log(uris, config.data, chunk_bytes=config.beam.chunk_bytes, may_lack=lacking)
            for number, chunk in enumerate(chunks):
                if stop.is_set() or chunk.size > _MOST_CHUNK_BYTES:
                    return
                store_chunk(log, number, chunk.uri, read_chunk(chunk))
                done[key] = number + 1
    except Exception:  # ExampleGen meets the same fault, and knows what it means for the run.
        logging.getLogger(__name__).debug("Parsing ahead stopped", exc_info=True)
