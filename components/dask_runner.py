"""Runs a batch Beam pipeline as one graph of Dask bags.

Beam's own DaskRunner does not serve: it waits for no side input that goes unread, computes the others anew
for each bundle, drops output tags and all branches but the last, and combines only after the shuffle.
"""

import functools
import operator
from typing import Any

import apache_beam as beam
import dask
import dask.bag
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.pipeline import AppliedPTransform, PipelineVisitor
from apache_beam.runners.runner import PipelineResult, PipelineRunner, PipelineState
from dask.bag import Bag

from clickrank.errors import ClickrankError
from components import dask_bundles as bundles
from components import dask_cluster
from components.beam_options import ClickrankOptions, Spread
from components.dask_bundles import Packed

BUNDLES_PER_THREAD = 8
"""Enough to even out slow items, and to lose little with a worker."""


class ClusterRunner(PipelineRunner):
    @staticmethod
    def is_fnapi_compatible() -> bool:
        return False  # Otherwise Beam rebuilds the pipeline from its proto, without our classes.

    def run_pipeline(self, pipeline: beam.Pipeline, options: PipelineOptions) -> PipelineResult:
        with dask_cluster.connect(options.view_as(ClickrankOptions).clickrank_dask) as client:
            threads = sum(client.nthreads().values())
            dask_cluster.compute(client, translate(pipeline, BUNDLES_PER_THREAD * max(threads, 1)))
        return _Done(PipelineState.DONE)


class _Done(PipelineResult):
    def wait_until_finish(self, duration: int | None = None) -> str:
        return self.state


def translate(pipeline: beam.Pipeline, most_bundles: int) -> list[dask.bag.Item]:
    """What must be computed for the pipeline to have run. No stage has over `most_bundles` inputs."""
    translator = _Translator(most_bundles)
    pipeline.visit(translator)
    return [bag.count() for made, bag in translator.bags.items() if made not in translator.read]


class _Translator(PipelineVisitor):
    def __init__(self, most_bundles: int) -> None:
        self.bags: dict[beam.PCollection, Bag] = {}
        self.read: set[beam.PCollection] = set()
        self._most_bundles = most_bundles
        self._whole: AppliedPTransform | None = None
        """The composite transform whose parts are being passed over."""

    def enter_composite_transform(self, node: AppliedPTransform) -> None:
        if not self._whole and (bag := self._bag(node)) is not None:
            [output] = node.outputs.values()
            self.bags[output], self._whole = bag, node

    def leave_composite_transform(self, node: AppliedPTransform) -> None:
        if node is self._whole:
            self._whole = None

    def visit_transform(self, node: AppliedPTransform) -> None:
        if self._whole or node.transform is None:
            return
        if isinstance(node.transform, beam.ParDo):
            self._par_do(node)
        elif (bag := self._bag(node)) is not None:
            [output] = node.outputs.values()
            self.bags[output] = bag
        else:
            raise ClickrankError(f"beam.dask cannot run the transform {node.full_label}. Unset it.")

    def _bag(self, node: AppliedPTransform) -> Bag | None:
        """The output of a transform that Dask has a counterpart of."""
        match transform := node.transform:
            case beam.Impulse():
                return dask.bag.from_sequence([b""])
            case Spread():
                shares = self._shares(transform.count)
                return shares.map_partitions(bundles.keys_of_share, transform.count, shares.npartitions)
            case beam.Create():
                shares = self._shares(len(transform.values))
                return shares.map_partitions(
                    bundles.values_of_share, _once(transform.values), shares.npartitions
                )
            case beam.Flatten():
                return dask.bag.concat([self._take(source) for source in node.inputs])
            case beam.GroupByKey():
                groups = self._take(node.inputs[0]).groupby(operator.itemgetter(0), shuffle="tasks")
                if groups.npartitions > self._most_bundles:
                    groups = groups.repartition(self._most_bundles)
                return groups.map(bundles.without_keys)
            case beam.CombinePerKey() if not (transform.args or transform.kwargs):
                combiner = Packed(transform.fn)
                add, merge = (functools.partial(f, combiner) for f in (bundles.add_inputs, bundles.merge))
                merged = self._take(node.inputs[0]).reduction(add, merge, out_type=Bag, name="combine")
                return merged.map_partitions(bundles.extract, combiner)
        return None

    def _par_do(self, node: AppliedPTransform) -> None:
        transform = node.transform
        views = [(type(side), side._view_options()) for side in node.side_inputs]
        call = bundles.Call(transform.fn, list(transform.args), dict(transform.kwargs), views)
        # As arguments, the side inputs are complete before any bundle starts, whether it reads them or not.
        sides = [self._whole_of(side.pvalue) for side in node.side_inputs]
        outputs = self._take(node.inputs[0]).map_partitions(bundles.process, _once(call), *sides)
        for tag, output in node.outputs.items():
            self.bags[output] = outputs.map_partitions(bundles.tagged, tag)

    def _shares(self, items: int) -> Bag:
        count = max(min(items, self._most_bundles), 1)
        return dask.bag.range(count, npartitions=count)

    def _take(self, source: beam.PCollection) -> Bag:
        self.read.add(source)
        return self.bags[source]

    def _whole_of(self, source: beam.PCollection) -> Any:
        return self._take(source).repartition(1).to_delayed(optimize_graph=False)[0]


def _once(content: Any) -> Any:
    """One node of the graph, however many tasks take it."""
    return dask.delayed(Packed(content), traverse=False)
