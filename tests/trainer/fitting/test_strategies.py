import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from clickrank.errors import ConfigError
from clickrank.runs.training_job import TrainingResult
from tests.trainer.jobs import MULTI_HOT, make_config, make_job, make_rows, make_spec, scores
from trainer.fitting.strategies import connect
from trainer.fitting.train import train

SPEC = make_spec(MULTI_HOT)
UNSEEN = make_rows(SPEC, 200, seed=1)
# Each replica draws its own dropout, so only a run without any can match another.
EXACT = {"batch_size": 64, "feature_dropout": 0}
ON_TWO_CPUS = """
import sys, trainer, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from clickrank.runs.training_job import TrainingJob
from trainer.fitting.train import train
for path in sys.argv[1:]:
    train(TrainingJob.load(path))
"""


def saved(job):
    job.save(f"{job.features_dir}/job.json")
    return f"{job.features_dir}/job.json"


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [open_socket.getsockname()[1] for open_socket in sockets]
    for open_socket in sockets:
        open_socket.close()
    return ports


def test_two_mirrored_replicas_take_the_steps_of_one_device(tmp_path):
    """Cold with TFRS's layer, and warm with the fused one."""
    live = make_job(tmp_path / "live", columns=MULTI_HOT)
    train(live)
    mirrored = {"strategy": "mirrored", "devices": ["CPU:0", "CPU:1"]}
    pairs = [
        [
            make_job(
                tmp_path / f"{name}{at}",
                columns=MULTI_HOT,
                training=EXACT | {"max_steps": 5, "log_interval": 5} | on,
                **case,
            )
            for at, on in enumerate(({}, mirrored))
        ]
        for name, case in {"cold": {"model": {"embedding_layer": "tpu"}}, "warm": {"after": live}}.items()
    ]
    subprocess.run(
        [sys.executable, "-c", ON_TWO_CPUS, *(saved(two) for _, two in pairs)], check=True, timeout=300
    )
    for one, two in pairs:
        expected = train(one).history[-1].values
        logged = TrainingResult.load(f"{two.output_dir}/result.json").history[-1].values
        assert logged["loss"] == pytest.approx(expected["loss"], abs=1e-5)
        np.testing.assert_allclose(scores(two, UNSEEN), scores(one, UNSEEN), atol=1e-5)


def test_two_workers_train_one_model_on_different_rows(tmp_path):
    """Each step takes all 256 rows. It matches one device's only if each worker reads its own half."""
    rows, training = make_rows(SPEC, 320), EXACT | {"batch_size": 256, "epochs": 6}
    training["validation"] = {"fraction": 0.2, "interval": 3}
    one = make_job(tmp_path / "one", columns=MULTI_HOT, rows=rows, training=training)
    two = make_job(
        tmp_path / "two", columns=MULTI_HOT, rows=rows, training=training | {"strategy": "multi_worker"}
    )
    cluster = {
        kind: [f"127.0.0.1:{port}"] for kind, port in zip(("chief", "worker"), free_ports(2), strict=True)
    }
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "trainer", "--job", saved(two)],
            env=os.environ
            | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": kind, "index": 0}})},
            stderr=subprocess.PIPE,
            text=True,
        )
        for kind in cluster
    ]
    try:
        said = [worker.communicate(timeout=300)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], said
    assert ["train step 6 of 6" in text for text in said] == [True, False]
    results = train(one), TrainingResult.load(f"{two.output_dir}/result.json")
    losses = [[p.values["log_loss"] for p in result.history if p.split == "validation"] for result in results]
    assert losses[1] == pytest.approx(losses[0], abs=1e-5)
    np.testing.assert_allclose(scores(two, UNSEEN), scores(one, UNSEEN), atol=1e-5)


@pytest.mark.parametrize(
    ("training", "tf_config", "message"),
    [
        ({"devices": ["GPU:99"]}, "", "there is no GPU:99 here"),
        ({"strategy": "mirrored", "devices": ["CPU:0", "CPU:1"]}, "", "there is no CPU:1 here"),
        ({"strategy": "mirrored"}, "", "mirrored needs GPUs"),
        ({"strategy": "tpu"}, "", "sees no TPU"),
        ({"strategy": "multi_worker"}, "", "needs the TF_CONFIG variable"),
        ({"strategy": "multi_worker"}, "{", "cannot join the workers"),
        ({"strategy": "multi_worker"}, "{}", "must be a chief or a worker"),
    ],
)
def test_an_absent_device_is_an_error(monkeypatch, training, tf_config, message):
    monkeypatch.setenv("TF_CONFIG", tf_config)
    monkeypatch.setattr("trainer.fitting.strategies._present", lambda: ["CPU:0"])
    with pytest.raises(ConfigError, match=message):
        connect(make_config(model={"embedding_layer": "tpu"}, training=training).training)
