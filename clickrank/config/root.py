"""The whole config, and the rules that span its sections."""

from typing import Self

from pydantic import Field, ValidationError, model_validator

from clickrank.config.beam import BeamConfig
from clickrank.config.data import DataConfig
from clickrank.config.dynamic import DynamicConfig
from clickrank.config.features import FeaturesConfig
from clickrank.config.model import ModelConfig
from clickrank.config.model_rules import check_model
from clickrank.config.retraining import ChecksConfig, GateConfig, ReleaseConfig, WarmStartConfig, WindowConfig
from clickrank.config.serving import ServingConfig
from clickrank.config.training import TrainingConfig
from clickrank.config.vertex import VertexConfig
from clickrank.schema.section import Section

FORMAT = 1
DEFAULT_PRESET = "dcn_v2"
DEFAULT_WORKDIR = "clickrank-work"


class Config(Section):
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

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        inputs = [column.name for column in self.data.inputs]
        sliceable = [column.name for column in self.data.of_kind("categorical", "slice")]
        _require_among("features.columns", list(self.features.columns), inputs, "an input column")
        _require_among("checks.ignore", list(self.checks.ignore), inputs, "an input column")
        _require_among("gate.slices", list(self.gate.slices), sliceable, "a categorical or slice column")
        self._check_encodings()
        check_model(self)
        return self

    def _check_encodings(self) -> None:
        for column in self.data.inputs:
            key = f"features.columns.{column.name}"
            try:
                if column.kind == "dense":
                    self.features.for_dense(column)
                    continue
                tokens = self.features.for_tokens(column)
            except ValidationError as error:
                first = error.errors()[0]
                where = ".".join([key, *map(str, first["loc"])])
                raise ValueError(f"{where}: {first['msg']} for a {column.kind} column") from None
            if tokens.encoding == "identity" and tokens.size is None:
                raise ValueError(f"{key}.size: the identity encoding needs the number of ids")


def _require_among(key: str, names: list[str], known: list[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{key}: {name!r} is not {what}. Choose from: {', '.join(known[:60])}")
