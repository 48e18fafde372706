import contextlib
import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.trainer.embeddings.dynamic import shared_steps


def two_workers():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{free.getsockname()[1]}" for free in (first, second)]}
    tasks = [{"cluster": cluster, "task": {"type": "worker", "index": index}} for index in range(2)]
    return [{"TF_CONFIG": json.dumps(task)} for task in tasks]


@pytest.mark.parametrize("environments", [lambda: [{}], two_workers], ids=["mirrored", "multi_worker"])
def test_two_replicas_end_with_the_tables_of_one_device(environments, pytestconfig):
    with contextlib.ExitStack() as stack:
        workers = []
        for environment in environments():
            worker = subprocess.Popen(
                [sys.executable, "-m", shared_steps.__name__],
                env=os.environ | environment | {"PYTHONPATH": str(pytestconfig.rootpath)},
                stdout=subprocess.PIPE,
            )
            workers.append(stack.enter_context(worker))
            stack.callback(worker.kill)
        alone = shared_steps.trained_under(tf.distribute.get_strategy())
        assert alone["statistics"]["items"]["evicted"]
        for worker in workers:
            result = json.loads(worker.communicate(timeout=180)[0])
            assert result["statistics"] == alone["statistics"]
            np.testing.assert_allclose(result["values"], alone["values"], atol=1e-5)
