"""The one shape that the steps' Beam pipelines take."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions


@contextlib.contextmanager
def run_beam(args: list[str]) -> Iterator[beam.Pipeline]:
    with _safe_path(), beam.Pipeline(options=PipelineOptions(args, save_main_session=False)) as pipeline:
        yield pipeline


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


def for_stock_steps(args: list[str]) -> list[str]:
    """With an image named, TFX does not build an sdist of itself. Only Dataflow reads the name."""
    return ["--sdk_container_image=clickrank", *args]


def for_each(
    pipeline: beam.Pipeline,
    label: str,
    items: Sequence[Any],
    work: Callable[..., Any],
    *arguments: Any,
    after: beam.PCollection | None = None,
) -> beam.PCollection:
    """The results of `work(item, *arguments)`, spread over the workers, once `after` is complete.

    An item names a file range or a partition. It never holds rows.
    """
    # As `Create` and `Reshuffle` would, in a third of the transforms. Beam spends 20 ms on each in every run.
    spread = (
        pipeline
        | f"{label}: start" >> beam.Impulse()
        | f"{label}: list" >> beam.FlatMap(_numbered, list(items))
    )
    spread |= f"{label}: spread" >> beam.GroupByKey()
    barrier = () if after is None else beam.pvalue.AsIter(after)
    return spread | label >> beam.Map(_call, work, barrier, *arguments)


def _numbered(_start: bytes, items: list[Any]) -> Iterator[tuple[int, Any]]:
    return iter(enumerate(items))


def _call(keyed: tuple[int, Iterable[Any]], work: Callable[..., Any], _barrier: Any, *arguments: Any) -> Any:
    [item] = keyed[1]
    return work(item, *arguments)
