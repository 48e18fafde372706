import keras_tuner
import numpy as np

from clickrank.config import load_config
from clickrank.runs.training_job import Shard, read_shard
from clickrank_steps.network.trials import _rows
from components.tuner import hyperparameters
from pipeline.dag import build_pipeline
from pipeline.runners.vertex.compiler import compile_spec
from tests.pipeline.runners.vertex.test_compiler import EXAMPLE


def test_it_is_off_by_default():
    assert "Tuner" not in [step.id for step in build_pipeline(load_config(data="/logs")).components]


def test_it_compiles_and_hands_the_trainer_tfxs_artifact():
    spec = compile_spec(load_config(EXAMPLE, sets=["tuning.enabled=true"]))
    source = spec["root"]["dag"]["tasks"]["Trainer"]["inputs"]["artifacts"]["hyperparameters"]
    assert source["taskOutputArtifact"] == {
        "producerTask": "Tuner",
        "outputArtifactKey": "best_hyperparameters",
    }
    artifact = spec["components"]["Tuner"]["outputDefinitions"]["artifacts"]["best_hyperparameters"]
    assert "tfx.HyperParameters" in str(artifact["artifactType"])


def test_kerastuner_reads_the_artifact():
    found = keras_tuner.HyperParameters.from_config(hyperparameters({"a.rate": 0.1, "a.mlp": [8, 1]}))
    assert (found.get("a.rate"), found.get("a.mlp")) == (0.1, "[8, 1]")


def test_training_and_validation_rows_share_none(tmp_path):
    shards = [Shard(uri=f"{tmp_path}/{at}.arrow", rows=4) for at in range(3)]
    for at, shard in enumerate(shards):
        shard.write([{"row": np.arange(4 * at, 4 * at + 4)}])
    for start, stop in (0, 7), (7, 12), (5, 7):
        rows = [read_shard(shard.uri)["row"] for shard in _rows(shards, start, stop, str(tmp_path))]
        assert np.concatenate(rows).tolist() == list(range(start, stop))
