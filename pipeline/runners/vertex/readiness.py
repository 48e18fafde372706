"""What a config must say before it can run in the cloud. Found here, it costs seconds and no machine."""

from collections.abc import Iterator

from clickrank import storage
from clickrank.config import Config
from clickrank.config.vertex import VertexConfig
from clickrank.errors import ConfigError
from pipeline.runners.vertex.chip_memory import configured_rows, require_fit
from pipeline.runners.vertex.container import require_servable


def gaps(config: Config) -> Iterator[str]:
    """Warnings for `compile`, errors for `submit` and `schedule apply`."""
    vertex = config.vertex or VertexConfig()
    if not vertex.project:
        yield "vertex.project: must be set to the id of a Google Cloud project."
    if not vertex.image:
        yield "vertex.image: must name the image built from the Dockerfile, as NAME@sha256:DIGEST."
    images = {
        "vertex.image": vertex.image,
        "vertex.training.image": vertex.training and vertex.training.image,
    }
    for key, image in images.items():
        if image and "@sha256:" not in image and not vertex.allow_unpinned_image:
            yield (
                f"{key}: {image} is not pinned by digest, so steps may run different code. "
                "Write NAME@sha256:DIGEST, or set vertex.allow_unpinned_image."
            )
    paths = {"workdir": config.workdir, "data.path": config.data.path}
    optional = {
        "release.serving_dir": config.release.serving_dir,
        "training.initial_checkpoint": config.training.initial_checkpoint,
    }
    paths |= {key: path for key, path in optional.items() if path}
    for key, path in paths.items():
        if not (path and storage.can(path).reach_from_cloud):
            yield f"{key}: must be a gs:// URI for the steps to reach it; received {path or 'none'}."


def require_ready(config: Config) -> None:
    if found := list(gaps(config)):
        raise ConfigError("\n".join(found))


def check_services(config: Config) -> None:
    """Refuses what the machines or the endpoint of the `vertex` section cannot do."""
    check_hardware(config)
    require_servable(config)


def check_hardware(config: Config) -> None:
    """The strategy must use the machines that are paid for, and ask for no others."""
    machines = config.vertex.training if config.vertex else None
    if machines and machines.accelerator_type:
        from pipeline.runners.vertex.remote_training import accelerator

        accelerator(machines.accelerator_type)
    require_fit(config, configured_rows(config))
    devices = config.training.devices
    if machines and machines.gpus and not all(name.startswith("GPU") for name in devices):
        raise ConfigError(f"training.devices: must name the GPUs of vertex.training; received {devices}.")
    fitting: tuple[str, ...] = ("one_device", "mirrored")
    if machines and machines.on_tpu:
        fitting = ("tpu",)
    elif machines and machines.workers > 1:
        fitting = ("multi_worker",)
    elif machines and machines.accelerator_count > 1:
        fitting = ("mirrored",)
    if config.training.strategy not in fitting:
        raise ConfigError(
            f"training.strategy: must be {' or '.join(fitting)} for the machines of vertex.training; "
            f"received {config.training.strategy!r}."
        )
