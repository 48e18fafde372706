"""The one shape that the steps' Beam pipelines take."""

import argparse
import contextlib
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from clickrank import storage
from components.work_lists import StoredList, WorkList


class ClickrankOptions(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--clickrank_scratch", help="a folder for work lists, which all workers can read")
        parser.add_argument("--clickrank_dask", help="the address of a Dask scheduler")


@contextlib.contextmanager
def run_beam(args: list[str]) -> Iterator[beam.Pipeline]:
    """A pipeline that has run to its end when the block ends."""
    pipeline = beam.Pipeline(options=PipelineOptions(args, save_main_session=False))
    options = pipeline.options.view_as(ClickrankOptions)
    with contextlib.ExitStack() as stack:
        if isinstance(pipeline.runner, FnApiRunner):
            options.clickrank_scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="clickrank-"))
        elif options.clickrank_scratch:
            options.clickrank_scratch = storage.join(options.clickrank_scratch, uuid.uuid4().hex)
            stack.callback(storage.remove, options.clickrank_scratch)
        with _safe_path(), pipeline:
            yield pipeline


def is_local(args: list[str]) -> bool:
    return PipelineOptions(args).view_as(StandardOptions).runner == "FnApiRunner"


@contextlib.contextmanager
def _safe_path() -> Iterator[None]:
    """A worker process would otherwise import a `trainer` or `pipeline` package from the user's folder."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop("PYTHONSAFEPATH", None)
        else:
            os.environ["PYTHONSAFEPATH"] = before


class Spread(beam.PTransform):
    """The numbers below `count`, spread over the workers."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def expand(self, start: beam.pvalue.PBegin) -> beam.PCollection:
        # As `Create` and `Reshuffle` would, in a third of the transforms. Beam spends 20 ms on each.
        return start | beam.Impulse() | beam.FlatMap(_keys, self.count) | beam.GroupByKey()


def for_each(
    pipeline: beam.Pipeline,
    label: str,
    items: Sequence[Any],
    work: Callable[..., Any],
    *arguments: Any,
    after: beam.PCollection | None = None,
) -> beam.PCollection:
    """The results of `work(item, *arguments)`, spread over the workers, once `after` is complete.

    An item names a file range or a partition. It never holds rows. A runner may repeat any item, so `work`
    must write the same files each time. The items go through storage, so the job's graph does not grow.
    """
    scratch = pipeline.options.view_as(ClickrankOptions).clickrank_scratch
    work_list = StoredList.save(WorkList(list(items), work, arguments), scratch)
    numbers = pipeline | f"{label}: spread" >> Spread(len(items))
    barrier = () if after is None else beam.pvalue.AsIter(after)
    return numbers | label >> beam.Map(_call, work_list, barrier)


def _keys(_start: bytes, count: int) -> Iterator[tuple[int, None]]:
    return ((number, None) for number in range(count))


def _call(keyed: tuple[int, Iterable[None]], work_list: StoredList, _barrier: Any) -> Any:
    return work_list.run(keyed[0])
