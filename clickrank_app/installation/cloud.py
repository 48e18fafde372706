"""The checks of `clickrank doctor CONFIG`: what can be tried before the first paid run."""

import uuid
from collections.abc import Iterator

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank_app.installation.diagnosis import Diagnosis
from clickrank_app.terminal import kubeflow


def diagnose_cloud(config: Config) -> Iterator[Diagnosis]:
    on_kubeflow = kubeflow.is_meant(config, None)
    if on_kubeflow or config.vertex:
        yield (settings := _check_settings(config, on_kubeflow))
        if settings.status == "fault":
            return
    if on_kubeflow:
        yield _check_kubeflow(config)
    elif config.vertex:
        from clickrank_app.installation.google_cloud import check_project

        yield from check_project(config)
    if storage.scheme(config.workdir):
        yield _check_storage(config)


def _check_settings(config: Config, on_kubeflow: bool) -> Diagnosis:
    from pipeline.runners.kubeflow.compiler import gaps as kubeflow_gaps
    from pipeline.runners.vertex.readiness import check_services, gaps

    faults = list(kubeflow_gaps(config) if on_kubeflow else gaps(config))
    try:
        if not on_kubeflow:
            check_services(config)
    except ClickrankError as error:
        faults.append(str(error))
    if faults:
        return Diagnosis("config", "fault", "cannot be submitted as it is", "\n".join(faults))
    return Diagnosis("config", "ok", f"complete for {'Kubeflow' if on_kubeflow else 'Vertex AI'}")


def _check_kubeflow(config: Config) -> Diagnosis:
    from pipeline.runners.kubeflow.client import Kubeflow

    try:
        Kubeflow(config).every_model()
    except ClickrankError as error:
        return Diagnosis("kubeflow", "fault", str(error))
    return Diagnosis("kubeflow", "ok", "its API answers")


def _check_storage(config: Config) -> Diagnosis:
    """With the caller's credentials. The errors of `storage` name their own remedy."""
    try:
        storage.require_sound(config.workdir)
        storage.write_bytes(probe := storage.join(config.workdir, f".{uuid.uuid4().hex}.partial"), b"probe")
        storage.remove(probe)
    except (OSError, ClickrankError) as error:
        return Diagnosis("storage", "fault", str(error))
    return Diagnosis("storage", "ok", f"you can write to {config.workdir}")
