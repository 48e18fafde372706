"""What is parsed while the frameworks load is what ExampleGen would have parsed."""

import threading
from types import SimpleNamespace

from clickrank.releases.ledger import Ledger
from clickrank.runs import lifecycle
from clickrank.storage.parquet import read_table
from components import parsing
from components.platform import Platform
from pipeline.runners.local.head_start import parse_until
from tests.pipeline.small_logs import Project


def planned(folder, last_line="1,oops\n"):
    project = Project(folder)
    project.deliver(0)
    project.deliver(1)
    with (folder / "logs/day_0.csv").open("a") as log:
        log.write(last_line)
    lifecycle.start(config := project.config("beam.chunk_mb=0.02"), "run")
    return lifecycle.begin(config, "run", Ledger(config))


def parsed(plan, ahead):
    sources = {key: files for period in plan.periods for key, files in period.sources.items()}
    args = Platform(plan.config).beam_args()
    assert parsing.parse(sources, plan.config, args, tolerant=False, ahead=ahead) == set(sources)
    logs = [plan.parsed(key) for key in sources]
    return [
        ([read_table(uri) for uri in log.files], [bad.line for bad in log.manifest.bad_examples])
        for log in logs
    ]


def test_example_gen_goes_on_from_the_chunk_at_which_the_head_start_ended(tmp_path, monkeypatch):
    expected, plan, done = parsed(planned(tmp_path / "usual"), {}), planned(tmp_path / "ahead"), {}
    parse_until(SimpleNamespace(is_set=lambda: sum(done.values()) == 2), plan, done)
    numbers, store_chunk = [], parsing.parsing.store_chunk
    monkeypatch.setattr(
        parsing.parsing, "store_chunk", lambda log, n, *rest: numbers.append(n) or store_chunk(log, n, *rest)
    )
    assert parsed(plan, done) == expected and expected[0][1] == [4002]
    assert (list(done.values()), numbers.count(0), numbers.count(1), numbers.count(2)) == ([2], 1, 1, 2)


def test_a_file_that_cannot_be_read_is_left_to_example_gen(tmp_path):
    plan, done = planned(tmp_path), {}
    (tmp_path / "logs/day_0.csv").unlink()
    parse_until(threading.Event(), plan, done)
    assert done == {}
