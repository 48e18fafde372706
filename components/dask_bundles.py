"""What a Dask worker does with one partition of a Beam collection.

A transform arrives as bytes. So the scheduler never loads TensorFlow, and a worker checks its build first.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from apache_beam import CombineFn, DoFn, Windowing
from apache_beam.internal import pickler
from apache_beam.runners.common import DoFnRunner, Receiver
from apache_beam.transforms.sideinputs import SideInputMap
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.windowed_value import WindowedValue

from components.work_lists import build, require_build

Pairs = list[tuple[Any, Any]]


class Packed:
    """An object that only a worker with the sender's build will unpickle."""

    def __init__(self, content: Any) -> None:
        self._build, self._content = build(), pickler.dumps(content)

    def unpack(self) -> Any:
        require_build(self._build)
        return pickler.loads(self._content)


class Call(NamedTuple):
    """A ParDo, less the content of its side inputs."""

    function: DoFn
    args: list[Any]
    kwargs: dict[str, Any]
    views: list[tuple[type, dict[str, Any]]]


class _Collector(Receiver):
    def __init__(self, tag: str | None, outputs: Pairs) -> None:
        self._tag, self._outputs = tag, outputs

    def receive(self, element: WindowedValue) -> None:
        self._outputs.append((self._tag, element.value))


class _Collectors(dict):
    def __init__(self) -> None:
        self.outputs: Pairs = []

    def __missing__(self, tag: str | None) -> _Collector:
        return _Collector(tag, self.outputs)


def process(elements: Iterable[Any], packed: Packed, *sides: Iterable[Any]) -> Pairs:
    """Runs a `Call` on a bundle. Returns each output with its tag, which is None for the main one."""
    call, collectors = packed.unpack(), _Collectors()
    views = [
        SideInputMap(kind, options, list(map(GlobalWindows.windowed_value, side)))
        for (kind, options), side in zip(call.views, sides, strict=True)
    ]
    runner = DoFnRunner(call.function, call.args, call.kwargs, views, Windowing(GlobalWindows()), collectors)
    runner.setup()
    runner.start()
    for element in elements:
        runner.process(GlobalWindows.windowed_value(element))
    runner.finish()
    runner.teardown()
    return collectors.outputs


def tagged(outputs: Pairs, tag: str | None) -> list[Any]:
    return [value for found, value in outputs if found == tag]


def keys_of_share(shares: Iterable[int], count: int, of: int) -> Pairs:
    """Neighbouring items read the same files, so a share is a range."""
    return [(key, [None]) for at in shares for key in range(at * count // of, (at + 1) * count // of)]


def values_of_share(shares: Iterable[int], values: Packed, of: int) -> list[Any]:
    return [value for at in shares for value in values.unpack()[at::of]]


def without_keys(group: tuple[Any, Pairs]) -> tuple[Any, list[Any]]:
    return group[0], [value for _, value in group[1]]


def add_inputs(combiner: Packed, pairs: Iterable[tuple[Any, Any]]) -> Pairs:
    function: CombineFn = combiner.unpack()
    return [
        (key, function.compact(function.add_inputs(function.create_accumulator(), values)))
        for key, values in _by_key(pairs).items()
    ]


def merge(combiner: Packed, partitions: Iterable[Pairs]) -> Pairs:
    function: CombineFn = combiner.unpack()
    found = _by_key(functools.reduce(list.__add__, partitions, []))
    return [(key, function.compact(function.merge_accumulators(parts))) for key, parts in found.items()]


def extract(pairs: Pairs, combiner: Packed) -> Pairs:
    function: CombineFn = combiner.unpack()
    return [(key, function.extract_output(accumulator)) for key, accumulator in pairs]


def _by_key(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
