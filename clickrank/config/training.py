"""The `training` section: how the network is fitted."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from clickrank.config.optimizer import OptimizerConfig, SparseOptimizerConfig, names_another_optimizer
from clickrank.schema.section import Section

Steps = Annotated[int, Field(ge=1, lt=1 << 31)]
Device = Annotated[str, Field(pattern=r"^(CPU|GPU):\d{1,3}$")]


class ValidationConfig(Section):
    """Rows held out of the training split, for early stopping and the best checkpoint."""

    fraction: float = Field(0, ge=0, le=0.5)
    """Share of the training rows, spread over all days, that is held out. With 0 every row trains."""
    interval: Steps | None = None
    """Steps between validations. The default is four a pass."""
    patience: int | None = Field(3, ge=1)
    """Stop after this many validations without a lower log loss. `null` never stops."""
    keep_best: bool = True
    """Export the weights of the best validation, not the last."""


class TrainingConfig(Section):
    """How the network is fitted."""

    seed: int = Field(0, ge=0, lt=1 << 31)
    """Makes a CPU run repeatable."""
    batch_size: int | None = Field(None, ge=1, le=1 << 24)
    """Rows in each step, over all replicas. The default follows the row count, from 32 to 4,096."""
    epochs: float | None = Field(None, gt=0, le=100_000)
    """Passes over the data: 1. For a new model on a small log, 3 without counters and 2 with live counts."""
    max_steps: int | None = Field(None, ge=0)
    """Stop after this many steps, even within a pass."""
    learning_rate: float | None = Field(None, gt=0)
    """Replaces the rate of `dense_optimizer`, or of `linear_optimizer` in a model with no deep part."""
    dense_optimizer: OptimizerConfig = OptimizerConfig(name="adam", learning_rate=0.004)
    """For the MLPs and the interaction."""
    embedding_optimizer: SparseOptimizerConfig = SparseOptimizerConfig(
        name="adagrad", learning_rate=0.03, initial_accumulator=3
    )
    """For the embedding tables."""
    linear_optimizer: SparseOptimizerConfig = SparseOptimizerConfig(
        name="adagrad", learning_rate=0.07, initial_accumulator=10
    )
    """For the linear part."""
    table_gradients: Literal["sum", "mean"] = "sum"
    """Whether tables and linear part follow the batch's summed loss (suits any batch size) or its mean."""
    anneal: float = Field(0.3, ge=0, le=1)
    """Over this last share of the steps, rates fall to zero. Not FTRL's, nor one with a schedule."""
    feature_dropout: float | None = Field(None, ge=0, lt=1)
    """The dropout rate of whole embeddings. The default is 0.2 with several passes, else 0."""
    embedding_l2: float | None = Field(None, ge=0, le=100)
    """Decoupled L2: each pass shrinks the embeddings by exp(-this). Default: 0.5 on a small log, else 0."""
    average_weights: float | None = Field(None, ge=0, le=1)
    """Export the mean of the weights over this last share of the steps. Default: 0.6 on a small log."""
    label_smoothing: float = Field(0, ge=0, lt=1)
    """Moves the labels this far towards 0.5."""
    negative_sampling_rate: float = Field(1, gt=0, le=1)
    """Share of the rows without a click that trains. The model's probabilities are corrected for it."""
    shuffle_rows: int = Field(500_000, ge=1)
    """Rows that are shuffled together in memory. They come from all over the training days."""
    validation: ValidationConfig = ValidationConfig()
    initial_checkpoint: str | None = Field(None, min_length=1)
    """The `state` folder of an earlier training, to start from when there is no warm start."""
    checkpoint_interval: Steps | None = None
    """Steps between checkpoints. By default one is taken each minute, and they go when training ends."""
    keep_checkpoints: int = Field(2, ge=1)
    """The newest checkpoints to keep, beside the best one."""
    log_interval: Steps | None = None
    """Steps between logged metrics. The default is a tenth of the run, and at most 1,000."""
    reset_metrics_every_step: bool = False
    """Log the training metrics of the last step alone, not their mean since the last log."""
    auc_by: tuple[str, ...] = ()
    """Categorical columns. For each, the logs also hold the mean and the worst AUC within its values."""
    steps_per_execution: Steps = 100
    """Steps that TensorFlow runs in one call."""
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"
    """The MLPs' precision in training. Weights and the export stay float32."""
    xla: bool = False
    """Compile the dense part of the step with XLA. A TPU always does."""
    strategy: Literal["one_device", "mirrored", "multi_worker", "tpu"] = "one_device"
    """`mirrored` uses this machine's GPUs; `multi_worker` the machines in `TF_CONFIG`."""
    devices: tuple[Device, ...] = ()
    """Such as `GPU:0`. By default one GPU if there is one, or all of them for `mirrored`."""
    tpu: str = "local"
    """For the `tpu` strategy: the TPU's name or address."""
    memory_limit_gb: float | None = Field(None, gt=0)
    """Refuse a model that needs more. The default is the memory of this machine or container."""

    @field_validator("dense_optimizer", "embedding_optimizer", "linear_optimizer", mode="before")
    @classmethod
    def _over_the_default(cls, given: Any, info: ValidationInfo) -> Any:
        """Setting one key of an optimizer leaves its others as they were."""
        default = cls.model_fields[str(info.field_name)].default.model_dump(exclude_none=True)
        if isinstance(given, dict) and not names_another_optimizer(default, given):
            return default | given
        return given
