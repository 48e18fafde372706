"""What the stock pipeline takes over from a clickrank run, so that both fit the same network alike."""

from typing import Self

from pydantic import BaseModel, PositiveInt, model_validator

from clickrank.config.features import FeaturesConfig
from clickrank.config.model import ModelConfig
from clickrank.config.training import TrainingConfig


class Settings(BaseModel, extra="forbid"):
    """The sections are clickrank's own, as a run's summary holds them."""

    batch_size: PositiveInt
    steps: PositiveInt
    features: FeaturesConfig = FeaturesConfig()
    model: ModelConfig = ModelConfig()
    training: TrainingConfig = TrainingConfig()

    @model_validator(mode="after")
    def _is_dcn_v2(self) -> Self:
        if not self.model.deep or self.model.interaction != "multi_layer_dcn":
            raise ValueError("the stock pipeline builds only DCN-v2: model.interaction multi_layer_dcn")
        return self
