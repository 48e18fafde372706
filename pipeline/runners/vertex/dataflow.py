"""Beam's options for Dataflow."""

from clickrank import storage
from clickrank.config import Config
from pipeline.runners.vertex.project import Project, services


def dataflow_args(config: Config) -> list[str] | None:
    """None if the Beam steps do not run on Dataflow."""
    vertex = services(config)
    if not vertex.dataflow:
        return None
    options = {
        "runner": "DataflowRunner",
        "project": vertex.project,
        "region": vertex.region,
        "temp_location": storage.join(config.workdir, "dataflow"),
        "sdk_container_image": vertex.image,
        "sdk_location": "container",
        # One Python process for each worker, and not one for each core, each with its own copy of an export.
        "experiments": "no_use_multiple_sdk_containers",
        "machine_type": vertex.dataflow.machine_type,
        "max_num_workers": vertex.dataflow.max_workers,
        "disk_size_gb": vertex.dataflow.disk_gb,
        "subnetwork": vertex.dataflow.subnetwork,
        "service_account_email": vertex.service_account,
        "dataflow_kms_key": vertex.encryption_key,
    }
    args = [f"--{name}={value}" for name, value in options.items() if value is not None]
    args += [f"--labels={key}={value}" for key, value in Project(config).labels.items()]
    return args if vertex.dataflow.public_ips else [*args, "--no_use_public_ips"]
