"""The training step is traced under TensorFlow's real TPUStrategy, whose two cores exist only by name."""

from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from clickrank.config import load_config
from clickrank.schema.batch import FURTHER
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from trainer.fitting.metrics_logger import MetricsLogger
from trainer.fitting.plan import FitPlan
from trainer.fitting.step import ReplicaStep
from trainer.models.click_model import ClickModel
from trainer.optimizers.pace import Pace

CORES = [f"/job:localhost/replica:0/task:0/device:TPU:{number}" for number in range(2)]
COLUMNS = "[{name: click, kind: label}, {name: x, kind: dense}, {name: item, kind: categorical}, %s]"
ITEM = Feature(name="item", table="item")
CASES = {
    "one label": (["data.columns=" + COLUMNS % ""], [ITEM], 1),
    "two labels": (
        ["data.columns=" + COLUMNS % "{name: buy, kind: label}", "labels.sharing=mmoe"],
        [ITEM],
        2,
    ),
    "a history": (
        ["data.columns=" + COLUMNS % "{name: seen, kind: sequence, of: item, max_length: 3}"],
        [
            ITEM,
            Feature(
                name="seen",
                table="item",
                start=1,
                length=3,
                multi_hot=True,
                combiner="attention",
                refers_to="item",
            ),
        ],
        1,
    ),
}


def two_cores():
    metadata = SimpleNamespace(
        num_cores=2, num_hosts=1, num_of_cores_per_host=2, devices=[SimpleNamespace(name=n) for n in CORES]
    )
    return tf.distribute.TPUStrategy(SimpleNamespace(get_tpu_system_metadata=lambda: metadata))


@pytest.mark.parametrize("case", CASES)
def test_the_step_is_replicated_with_static_shapes(case):
    sets, features, labels = CASES[case]
    config = load_config(sets=[*sets, "training.strategy=tpu", "model.embedding_layer=partial_tpu"])
    table = Table(name="item", kind="vocabulary", rows=10, reserved=2)
    spec, pace = FeatureSpec(dense_width=2, tables=[table], features=features), Pace(8, 4, 1, 0)
    strategy = two_cores()
    with strategy.scope():
        model = ClickModel(config, spec, pace)
        model.build()
        step = ReplicaStep(model, config, FitPlan(pace, [], [], 0, 1, 1, 0, 1.0, 0, 0, 0.5))
        logger = MetricsLogger("train", "", chief=False)
    rows = {"dense": np.ones((4, 2), "f4"), "ids": np.ones((4, spec.widths["ids"]), "i4")}
    rows |= {"label": np.ones(4, "f4"), "weight": np.ones(4, "f4")}
    rows |= dict.fromkeys(FURTHER if labels > 1 else (), np.ones((4, labels - 1), "f4"))
    batch = model.prepare(tf.nest.map_structure(tf.constant, rows))

    def run(batch):
        return strategy.run(
            tf.autograph.experimental.do_not_convert(lambda own: step.train(own, logger)), (batch,)
        )

    graph = tf.function(run, autograph=False).get_concrete_function(batch).graph
    whole = graph.as_graph_def()
    ops = [node.op for nodes in (whole.node, *(f.node_def for f in whole.library.function)) for node in nodes]
    assert {"TPUReplicateMetadata", "CrossReplicaSum"} <= set(ops)
    assert not {"Unique", "Where", "EagerPyFunc", "ResourceSparseApplyAdagradV2"} & set(ops)
