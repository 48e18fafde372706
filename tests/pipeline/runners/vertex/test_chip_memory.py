import pytest

from clickrank.config import load_config
from clickrank.errors import ConfigError
from pipeline.runners.vertex.chip_memory import configured_rows, overflow
from pipeline.runners.vertex.readiness import check_hardware
from trainer.fitting.strategies import require_gpus

V5E = "{machine_type: ct5lp-hightpu-4t, tpu_topology: 2x2, image: tpu}"
V3 = "{machine_type: cloud-tpu, accelerator_type: TPU_V3, accelerator_count: 8, image: tpu}"


def on(machines, *sets):
    tpu = ["training.strategy=tpu", "model={embedding_layer: tpu, embedding_dim: 32}"]
    return load_config(sets=[f"vertex={{project: my-project, image: c, training: {machines}}}", *tpu, *sets])


def test_a_v5e_holds_every_table_on_each_chip_and_a_v3_shards_them():
    hashed = "features.categorical={encoding: hash, hash_buckets: 5000000}"
    with pytest.raises(ConfigError, match=r"takes 47\.9 GB on each TPU_V5E, which has 16"):
        check_hardware(on(V5E, hashed))
    check_hardware(on(V3, hashed))


def test_a_job_with_gpus_may_not_be_told_to_train_on_its_cpu():
    vertex = "vertex={project: my-project, image: c, training: {accelerator_type: NVIDIA_L4}}"
    with pytest.raises(ConfigError, match="must name the GPUs"):
        check_hardware(load_config(sets=[vertex, "training.devices=[CPU:0]"]))


def test_vocabularies_only_may_overflow():
    check_hardware(config := on(V5E))
    assert "TPU_V5E" in overflow(config, configured_rows(config, at_most=True))


def test_a_job_that_asked_for_gpus_fails_without_them():
    require_gpus(0)
    with pytest.raises(ConfigError, match="asked for 99 GPU"):
        require_gpus(99)
