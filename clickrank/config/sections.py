"""The sections of a config, before the rules that span them have been checked."""

from pydantic import Field

from clickrank.config.beam import BeamConfig
from clickrank.config.data import DataConfig
from clickrank.config.dynamic import DynamicConfig
from clickrank.config.features import FeaturesConfig
from clickrank.config.model import ModelConfig
from clickrank.config.retraining import ChecksConfig, GateConfig, ReleaseConfig, WarmStartConfig, WindowConfig
from clickrank.config.serving import ServingConfig
from clickrank.config.training import TrainingConfig
from clickrank.config.vertex import VertexConfig
from clickrank.schema.section import Section
from clickrank.schema.task import Task

FORMAT = 1
DEFAULT_PRESET = "dcn_v2"
DEFAULT_WORKDIR = "clickrank-work"


class Sections(Section):
    """Everything that a run needs to know."""

    format_version: int = Field(FORMAT, ge=1)
    """The layout of this file."""
    name: str = Field("clickrank", pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,62}$")
    """The name under which the model is served."""
    preset: str = DEFAULT_PRESET
    """The settings that this file starts from."""
    workdir: str = Field(DEFAULT_WORKDIR, min_length=1)
    """The folder, local or `gs://`, for the ledger, the day store and the pipeline's artifacts."""
    data: DataConfig = DataConfig()
    window: WindowConfig = WindowConfig()
    checks: ChecksConfig = ChecksConfig()
    features: FeaturesConfig = FeaturesConfig()
    model: ModelConfig = ModelConfig()
    dynamic: DynamicConfig = DynamicConfig()
    training: TrainingConfig = TrainingConfig()
    warm_start: WarmStartConfig = WarmStartConfig()
    gate: GateConfig = GateConfig()
    release: ReleaseConfig = ReleaseConfig()
    serving: ServingConfig = ServingConfig()
    beam: BeamConfig = BeamConfig()
    vertex: VertexConfig | None = None

    @property
    def task(self) -> Task:
        return Task.of(self.data.columns)
