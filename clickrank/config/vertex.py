"""The `vertex` section: running on Google Cloud."""

import re
import zoneinfo
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from clickrank.schema.section import Section

StepName = Literal["ExampleGen", "DataChecks", "Transform", "Tuner", "Trainer", "Evaluator", "Pusher"]
Image = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9._:/-]*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$")]
MachineType = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]
ServiceAccount = Annotated[str, Field(pattern=r"^[a-z0-9-]+@[a-z0-9.-]+\.gserviceaccount\.com$")]

_CRON_FIELD = r"(\*|\d+|[a-z]{3})(-(\d+|[a-z]{3}))?(/\d+)?"
_LOOPBACK = r"http://(127\.0\.0\.1|localhost):\d+"


def _cron_line(line: str) -> str:
    from croniter import CroniterError, croniter

    fields = line.split()
    # croniter also knows seconds, `@daily`, `L` and `#`, which Vertex AI does not document.
    items = ",".join(fields).lower().split(",")
    if len(fields) != 5 or not all(re.fullmatch(_CRON_FIELD, item, re.ASCII) for item in items):
        raise ValueError("must be five cron fields, such as '30 4 * * *'; the zone goes in time_zone")
    try:
        croniter(" ".join(fields), datetime.now(UTC)).get_next()
    except CroniterError as error:
        raise ValueError(f"names no time that ever comes ({error})") from None
    return " ".join(fields)


Cron = Annotated[str, AfterValidator(_cron_line)]


class StepConfig(Section):
    """The container of one pipeline step."""

    cpu: int = Field(4, ge=1, le=96)
    """CPU cores."""
    memory_gb: float = Field(16, gt=0, le=624)
    """Memory."""
    retries: int = Field(2, ge=0, le=10)
    """Further attempts after a failure."""


class ScheduleConfig(Section):
    """When `clickrank schedule apply` has the pipeline run."""

    cron: Cron
    """Minute, hour, day of month, month and day of week, such as `30 4 * * *`."""
    time_zone: str = "UTC"
    """An IANA name, such as `Europe/Paris`."""

    @field_validator("time_zone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        if name not in zoneinfo.available_timezones() - {"localtime", "Factory"}:
            raise ValueError("must be an IANA time zone, such as Europe/Paris or UTC")
        return name


class DataflowConfig(Section):
    """Runs the Beam steps on Dataflow."""

    machine_type: MachineType = "n2-standard-4"
    """The machine type of each worker."""
    max_workers: int = Field(20, ge=1, le=4000)
    """Dataflow scales up to this many."""
    disk_gb: int = Field(100, ge=30)
    """Each worker's disk, which holds the image too."""
    subnetwork: str | None = Field(None, pattern=r"^(https://[\w./:-]+/)?regions/[\w-]+/subnetworks/[\w-]+$")
    """`regions/REGION/subnetworks/NAME`, or the full URL in a shared VPC."""
    public_ips: bool = True
    """Without them, the subnetwork needs Private Google Access."""


class CustomJobConfig(Section):
    """Trains in a Vertex AI CustomJob rather than in the Trainer step's container."""

    machine_type: MachineType = "n2-standard-16"
    """The workers' machine type. `ct5lp-hightpu-4t` is a TPU v5e; `cloud-tpu` is a TPU v2 or v3."""
    accelerator_type: str | None = Field(None, pattern=r"^(NVIDIA_[A-Z0-9_]+|TPU_V[23])$")
    """Such as `NVIDIA_L4` or `TPU_V3`. None for a TPU v5e."""
    accelerator_count: int = Field(1, ge=1, le=8)
    """Accelerators on each worker; 8 for a TPU v2 or v3."""
    tpu_topology: str | None = Field(None, pattern=r"^\d+x\d+$")
    """For a TPU v5e: `1x1`, `2x2` or `2x4`, as the machine type has 1, 4 or 8 chips."""
    workers: int = Field(1, ge=1, le=256)
    """Machines that train together."""
    image: Image | None = None
    """The default is `vertex.image`. GPUs need the Dockerfile's `gpu` target, and a TPU its `tpu` one."""
    disk_gb: int = Field(100, ge=100, le=64000)
    """Each worker's boot disk."""
    spot: bool = False
    """Use cheaper machines that may be taken away. Training resumes from its last checkpoint."""
    timeout_hours: float = Field(12, gt=0, le=168)
    """The job is cancelled after this long, time in the queue included."""

    @property
    def on_tpu(self) -> bool:
        return bool(re.match(r"cloud-tpu|ct\d|tpu", self.machine_type))

    @property
    def gpus(self) -> int:
        """On each worker."""
        return self.accelerator_count if (self.accelerator_type or "").startswith("NVIDIA") else 0

    @model_validator(mode="after")
    def _hardware_exists(self) -> Self:
        v5e = {"ct5lp-hightpu-1t": "1x1", "ct5lp-hightpu-4t": "2x2", "ct5lp-hightpu-8t": "2x4"}
        if self.on_tpu and self.machine_type not in (*v5e, "cloud-tpu"):
            raise ValueError(f"machine_type: TensorFlow trains on these TPUs: {', '.join(v5e)}, cloud-tpu")
        topology = v5e.get(self.machine_type)
        if self.tpu_topology != topology:
            raise ValueError(f"tpu_topology: must be {topology or 'left out'} for {self.machine_type}")
        if topology and self.accelerator_type:
            raise ValueError("accelerator_type: must be left out for a TPU v5e")
        older = (self.accelerator_type or "").startswith("TPU")
        if older != (self.machine_type == "cloud-tpu") or (older and self.accelerator_count != 8):
            raise ValueError(
                "a TPU v2 or v3 takes machine_type cloud-tpu, accelerator_type TPU_V2 or TPU_V3, "
                "and accelerator_count 8"
            )
        if self.accelerator_count > 1 and not self.accelerator_type:
            raise ValueError("accelerator_count: needs accelerator_type")
        if self.on_tpu and self.workers != 1:
            raise ValueError("workers: must be 1 on a TPU")
        if self.on_tpu and not self.image:
            raise ValueError("image: a TPU needs the image built from the Dockerfile's `tpu` target")
        return self


class EndpointConfig(Section):
    """Deploys each release to a Vertex AI endpoint."""

    id: str | None = Field(None, pattern=r"^([a-z]([a-z0-9-]{0,61}[a-z0-9])?|[1-9][0-9]{0,18})$")
    """The endpoint's id. It is created if absent. The default is the model's name."""
    machine_type: MachineType = "n2-standard-4"
    """The machine type of each replica."""
    min_replicas: int = Field(1, ge=1)
    """Replicas of each deployed version."""
    max_replicas: int | None = Field(None, ge=1)
    """Vertex AI scales up to this many. The default is `min_replicas`."""
    canary_percent: int | None = Field(None, ge=1, le=99)
    """A new release gets this share of the traffic until `clickrank promote`, or the next release."""
    keep_deployed: int = Field(0, ge=0)
    """Earlier versions that stay deployed without traffic. They cost money, and make a rollback instant."""
    timeout_minutes: float = Field(60, gt=0, le=1440)
    """Longest wait for an upload or a deployment."""

    @model_validator(mode="after")
    def _replicas_agree(self) -> Self:
        if self.max_replicas is not None and self.max_replicas < self.min_replicas:
            raise ValueError(f"max_replicas: must be at least min_replicas, which is {self.min_replicas}")
        return self


class VertexConfig(Section):
    """Running on Google Cloud. `dataflow`, `training` and `endpoint` apply when `workdir` is in a bucket."""

    project: str | None = Field(None, pattern=r"^([a-z][a-z0-9.-]*:)?[a-z][a-z0-9-]*[a-z0-9]$")
    """The project's id."""
    region: str = Field("us-central1", pattern=r"^[a-z]+-[a-z]+[0-9]+$")
    """Where jobs, schedules, models and the endpoint live."""
    image: Image | None = None
    """The image built from the Dockerfile, as `NAME@sha256:DIGEST`."""
    allow_unpinned_image: bool = False
    """Accept an image named by a tag, which may hold other code tomorrow."""
    service_account: ServiceAccount | None = None
    """Runs the steps, Dataflow, training and the endpoint. Without it, each has Google's default."""
    network: str | None = Field(None, pattern=r"^projects/[0-9]+/global/networks/[a-z0-9-]+$")
    """A peered VPC for the steps and training: `projects/NUMBER/global/networks/NAME`."""
    encryption_key: str | None = Field(
        None, pattern=r"^projects/[\w.:-]+/locations/[\w-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+$"
    )
    """A Cloud KMS key in the same region, for jobs, models and the endpoint."""
    labels: dict[str, str] = {}
    """Put on every job, model and endpoint."""
    api_endpoint: str | None = Field(None, pattern=rf"^({_LOOPBACK}|[a-z0-9.-]+\.googleapis\.com)$")
    """In place of `REGION-aiplatform.googleapis.com`. `http://127.0.0.1:PORT` gets no credentials."""
    steps: dict[StepName, StepConfig] = {}
    """Cores, memory and retries, by the step's name."""
    schedule: ScheduleConfig | None = None
    dataflow: DataflowConfig | None = None
    training: CustomJobConfig | None = None
    endpoint: EndpointConfig | None = None

    @field_validator("labels")
    @classmethod
    def _are_labels(cls, labels: dict[str, str]) -> dict[str, str]:
        for key, value in labels.items():
            if not (re.fullmatch(r"[a-z][a-z0-9_-]{0,62}", key) and re.fullmatch(r"[a-z0-9_-]{0,63}", value)):
                raise ValueError(
                    f"{key!r}: {value!r} is no label. Use up to 63 lower-case letters, digits, _ and -, "
                    "and start the key with a letter"
                )
            if key.startswith("clickrank"):
                raise ValueError(f"{key!r}: keys that start with clickrank are reserved")
        if len(labels) > 50:
            raise ValueError(f"at most 50 labels; received {len(labels)}")
        return labels

    @model_validator(mode="after")
    def _services_have_what_they_need(self) -> Self:
        for service in ("dataflow", "training", "endpoint"):
            if getattr(self, service) and not (self.project and self.image):
                raise ValueError(f"vertex.{service} needs vertex.project and vertex.image")
        if self.encryption_key and f"/locations/{self.region}/" not in self.encryption_key:
            raise ValueError(f"encryption_key: must be a key in {self.region}, the region of the jobs")
        return self
