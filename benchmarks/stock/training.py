"""Stock Trainer's `run_fn`: reads the transformed tf.Examples, fits, and exports with the transform graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_recommenders as tfrs
import tensorflow_transform as tft
import tf_keras as keras
from tfx.components.trainer.fn_args_utils import FnArgs
from tfx_bsl.public.tfxio import TensorFlowDatasetOptions

from benchmarks.criteo_log import DENSE, LABEL, TOKENS
from benchmarks.stock.network import Network
from benchmarks.stock.settings import Settings
from trainer.optimizers.build import build_optimizer


def run_fn(arguments: FnArgs) -> None:
    settings = Settings(**arguments.custom_config)
    transformed = tft.TFTransformOutput(arguments.transform_output)
    table_rows = dict.fromkeys(DENSE, settings.features.dense.max_buckets + 1)
    table_rows |= {name: transformed.vocabulary_size_by_name(name) + 1 for name in TOKENS}
    rows = arguments.data_accessor.tf_dataset_factory(
        arguments.train_files,
        TensorFlowDatasetOptions(settings.batch_size, label_key=LABEL, shuffle_seed=0),
        transformed.transformed_metadata.schema,
    )
    rows = rows.map(lambda features, labels: (_by_column(features), labels)).prefetch(tf.data.AUTOTUNE)

    keras.utils.set_random_seed(0)
    network = Network(table_rows, settings.model)
    steps_per_execution = min(settings.training.steps_per_execution, settings.steps)
    network.compile(optimizer=_optimizer(network, settings), steps_per_execution=steps_per_execution)
    network.fit(rows, steps_per_epoch=arguments.train_steps, verbose=2)
    _export(network, transformed, arguments.serving_model_dir)


def _optimizer(network: Network, settings: Settings) -> keras.optimizers.legacy.Optimizer:
    def weights(*parts: Any) -> Callable[[], list[tf.Variable]]:
        return lambda: [weight for layer in tf.nest.flatten(parts) for weight in layer.trainable_variables]

    groups = [
        (settings.training.dense_optimizer, weights(network.bottom, network.cross, network.top)),
        (settings.training.embedding_optimizer, weights(network.tables)),
        (settings.training.linear_optimizer, weights(network.linear)),
    ]
    return tfrs.experimental.optimizers.CompositeOptimizer(
        [(build_optimizer(config, settings.batch_size), group) for config, group in groups]
    )


def _by_column(features: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    buckets = dict(zip(DENSE, tf.unstack(features["buckets"], len(DENSE), axis=1), strict=True))
    return buckets | {name: features[name] for name in ("dense", *TOKENS)}


def _export(network: Network, transformed: tft.TFTransformOutput, folder: str) -> None:
    raw = {name: spec for name, spec in transformed.raw_feature_spec().items() if name != LABEL}
    # Tracking the weights alone spares Keras's tracing of every layer, and the optimizer's state.
    export = tf.Module()
    export.weights = list(network.trainable_variables)
    export.transform = transformed.transform_features_layer()

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="examples")])
    def serve(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"probability": network(_by_column(export.transform(tf.io.parse_example(examples, raw))))}

    tf.saved_model.save(export, folder, signatures={"serving_default": serve})
