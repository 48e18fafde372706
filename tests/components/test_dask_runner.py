"""The translation of Beam to Dask, on Dask's in-process scheduler. tests/cluster has a real one."""

import pickle
from typing import Any

import apache_beam as beam
import cloudpickle
import dask
import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.errors import ClickrankError, ConfigError
from components import work_lists
from components.beam_options import for_each, run_beam
from components.dask_runner import ClusterRunner, translate
from components.platform import Platform


@pytest.fixture
def graphs(monkeypatch):
    """Each graph that a pipeline has sent to Dask."""
    sent = []

    def run_here(_runner, pipeline, _options):
        collections = translate(pipeline, 4)
        sent.append({key: task for item in collections for key, task in dict(item.dask).items()})
        dask.compute(*collections, scheduler="sync", optimize_graph=False)
        return beam.runners.runner.PipelineResult("DONE")

    monkeypatch.setattr(ClusterRunner, "run_pipeline", run_here)
    return sent


@pytest.fixture
def args(graphs, tmp_path):
    config = load_config(workdir=str(tmp_path / "work"), sets=["beam.dask=tcp://127.0.0.1:1"])
    return Platform(config).beam_args()


def touch(name, folder):
    storage.write_bytes(f"{folder}/{name}", b"")


def note_count(name, source, folder):
    touch(f"{name} saw {len(storage.children(source))}", folder)


def split(number):
    yield number % 3, number
    if number > 6:
        yield beam.pvalue.TaggedOutput("large", number)


def test_a_stage_waits_for_the_one_before_and_no_branch_is_dropped(args, tmp_path):
    first, second, aside = (str(tmp_path / name) for name in ("first", "second", "aside"))
    with run_beam(args) as pipeline:
        for_each(pipeline, "Aside", ["x"], touch, aside)
        done = for_each(pipeline, "First", range(10), touch, first)
        nothing = for_each(pipeline, "Nothing", [], touch, first, after=done)
        for_each(pipeline, "Second", "ab", note_count, first, second, after=nothing)
    assert (storage.children(second), storage.children(aside)) == (["a saw 10", "b saw 10"], ["x"])
    assert storage.walk(str(tmp_path / "work")) == {}


def test_tags_shuffles_combiners_and_side_inputs_give_what_the_local_runner_gives(args, tmp_path):
    def results(beam_args, uri):
        with run_beam(beam_args) as pipeline:
            outputs = (
                pipeline
                | beam.Create(range(10))
                | beam.FlatMap(split).with_output_types(Any).with_outputs("large", main="all")
            )
            sums = outputs.all | beam.CombinePerKey(sum)
            large = outputs.large | "Large" >> beam.CombineGlobally(sum)
            none = outputs.large | beam.Filter(lambda n: n < 0) | "None" >> beam.CombineGlobally(sum)
            joined = (outputs.all, sums) | beam.CoGroupByKey()
            lists = joined | beam.MapTuple(lambda key, found: (key, [sorted(side) for side in found]))
            sides = beam.pvalue.AsDict(lists), *map(beam.pvalue.AsSingleton, (large, none))
            save = beam.Map(lambda _, *found: storage.write_bytes(uri, pickle.dumps(found)), *sides)
            _ = pipeline | beam.Impulse() | save
        return pickle.loads(storage.read_bytes(uri))

    expected = {0: [[0, 3, 6, 9], [18]], 1: [[1, 4, 7], [12]], 2: [[2, 5, 8], [15]]}, 24, 0
    assert (
        results(args, f"{tmp_path}/dask")
        == results(["--runner=FnApiRunner"], f"{tmp_path}/local")
        == expected
    )


def test_the_graph_does_not_grow_with_the_items(args, graphs):
    for count in (10, 20_000):
        with run_beam(args) as pipeline:
            for_each(pipeline, "Parse", [storage.join("logs", f"{n:x}") for n in range(count)], len)
    small, large = (len(cloudpickle.dumps(graph)) for graph in graphs)
    assert len(graphs[0]) == len(graphs[1]) and abs(large - small) < 200


def test_a_worker_with_another_build_refuses_the_work(tmp_path, monkeypatch):
    stored = work_lists.StoredList.save(work_lists.WorkList(["x"], touch, (tmp_path,)), str(tmp_path))
    monkeypatch.setattr(work_lists, "build", lambda: "0.9.0 (build 0)")
    with pytest.raises(ClickrankError, match=r"A worker has clickrank 0\.9\.0.*this run has 1\."):
        stored.run(0)


def test_a_worker_loads_only_the_list_that_was_written(tmp_path):
    stored = work_lists.StoredList.save(work_lists.WorkList(["x"], len, ()), str(tmp_path))
    storage.write_bytes(stored.uri, b"other")
    with pytest.raises(ClickrankError, match="was changed during the run"):
        stored.run(0)
    storage.remove(stored.uri)
    with pytest.raises(ClickrankError, match="A worker cannot read the work folder"):
        stored.run(0)


def test_the_address_needs_a_protocol_and_a_port():
    with pytest.raises(ConfigError, match=r"beam.dask: must be a scheduler's address"):
        load_config(sets=["beam.dask=scheduler"])
