"""The `kubeflow` section: running on open-source Kubeflow Pipelines."""

from typing import Annotated

from pydantic import Field

from clickrank.config.vertex import Cron, Image, StepConfig, StepName
from clickrank.schema.section import Section

Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
KubernetesName = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$")]


class KubeflowConfig(Section):
    """Running on open-source Kubeflow Pipelines v2."""

    host: str | None = Field(None, pattern=r"^https?://[^\s@]+$")
    """The API's address, for `submit` and `schedule`. `KFP_TOKEN` holds a bearer token, if it needs one."""
    namespace: KubernetesName | None = None
    """Your profile's namespace, in a multi-user deployment."""
    experiment: str = Field("clickrank", min_length=1)
    """The KFP experiment that holds the runs."""
    image: Image | None = None
    """The image built from the Dockerfile."""
    service_account: KubernetesName | None = None
    """Runs the steps. The default is the deployment's."""
    env: dict[Variable, str] = {}
    """Variables for every step, such as `AWS_ENDPOINT_URL`. They are written into the spec."""
    secrets: dict[Variable, Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]*/[\w.-]+$")]] = {}
    """Variables that come from Kubernetes secrets, each as `SECRET/KEY`. The spec holds only that name."""
    steps: dict[StepName, StepConfig] = {}
    """Cores, memory and retries, by the step's name."""
    cron: Cron | None = None
    """When `schedule apply` has the pipeline run, in the deployment's time zone, which is usually UTC."""
