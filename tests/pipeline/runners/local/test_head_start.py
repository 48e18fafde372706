"""What is parsed while the frameworks load is what ExampleGen would have parsed."""

from types import SimpleNamespace

from clickrank.mapping import inline
from clickrank.releases.ledger import Ledger
from clickrank_steps import parsing
from clickrank_steps.env import Env
from clickrank_steps.ingest import ingest
from pipeline.runners.local.head_start import look_ahead, parse_until
from tests.pipeline.small_logs import Project


def config_in(folder):
    project = Project(folder)
    project.deliver(0)
    project.deliver(1)
    with (folder / "logs/day_0.csv").open("a") as log:
        log.write("1,oops\n")
    return project.config("beam.chunk_mb=0.02")


def parsed(config):
    logs = [period.log for period in ingest(config, Env("run", Ledger(config), inline, None)).periods]
    return [
        ([piece.read() for piece in log.pieces], [bad.line for bad in log.manifest.bad_examples])
        for log in logs
    ]


def test_example_gen_goes_on_from_the_chunk_at_which_the_head_start_ended(tmp_path, monkeypatch):
    expected, config = parsed(config_in(tmp_path / "usual")), config_in(tmp_path / "ahead")
    numbers, store_chunk = [], parsing.parsing.store_chunk
    monkeypatch.setattr(
        parsing.parsing,
        "store_chunk",
        lambda writer, n, *rest: numbers.append(n) or store_chunk(writer, n, *rest),
    )
    parse_until(SimpleNamespace(is_set=lambda: len(numbers) == 2), look_ahead(config, "run", Ledger(config)))
    assert numbers == [0, 1]
    assert parsed(config) == expected and expected[0][1] == [4002]
    assert [numbers.count(number) for number in range(3)] == [2, 2, 2]  # Once for each day.


def test_a_file_that_cannot_be_read_is_left_to_example_gen(tmp_path):
    stage = look_ahead(config := config_in(tmp_path), "run", Ledger(config))
    (tmp_path / "logs/day_0.csv").unlink()
    parse_until(SimpleNamespace(is_set=lambda: False), stage)
    assert not list(tmp_path.glob("work/store/days/*/day.json"))
