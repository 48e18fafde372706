"""The `model` section: the shape of the network."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from clickrank.schema.section import Section


def _one_message(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    try:
        return handler(value)
    except ValidationError:
        raise ValueError("must be a whole number above 0, or a list with one for each table") from None


Size = Annotated[int, Field(ge=1, lt=1 << 31)]
PerTable = Annotated[Size | Annotated[tuple[Size, ...], Field(min_length=1)], WrapValidator(_one_message)]
Initializer = Literal[
    "truncated_normal",
    "random_normal",
    "random_uniform",
    "glorot_normal",
    "glorot_uniform",
    "he_normal",
    "he_uniform",
    "lecun_normal",
    "lecun_uniform",
    "orthogonal",
    "zeros",
    "ones",
]


def for_each_table(setting: PerTable, tables: int) -> list[int]:
    return [setting] * tables if isinstance(setting, int) else list(setting)


def largest(setting: PerTable) -> int:
    """What the tables of dense buckets take from a per-table setting."""
    return setting if isinstance(setting, int) else max(setting)


class DcnConfig(Section):
    """The cross layers of the `multi_layer_dcn` interaction."""

    layers: int = Field(2, ge=1, le=64)
    """The number of cross layers."""
    rank: Size = 16
    """The rank of each layer's kernel."""
    use_bias: bool = True
    """Give each layer a bias."""
    kernel_initializer: Initializer = "truncated_normal"
    """The Keras initializer of the kernels."""
    bias_initializer: Initializer = "zeros"
    """The Keras initializer of the biases."""


class MaskNetConfig(Section):
    """The blocks of the `mask_net` interaction."""

    blocks: int = Field(2, ge=1, le=64)
    """The number of parallel mask blocks."""
    rank: Size = 48
    """The width of the layer that computes a block's mask."""
    units: Size = 64
    """The width of a block's output."""


class SparseCoreConfig(Section):
    """Limits for the `tpu` embedding layer on a SparseCore. Set all three, or none for TensorFlow's own."""

    max_ids_per_chip_per_sample: Size | None = None
    """Most ids of one example that one chip handles."""
    max_ids_per_table: PerTable | None = None
    """Most ids of a batch in one partition of a table: one number, or one for each table."""
    max_unique_ids_per_table: PerTable | None = None
    """The same for distinct ids."""
    allow_id_dropping: bool = False
    """Drop the ids beyond a limit, where the step would otherwise fail."""
    initialize_tables_on_host: bool = False
    """Draw the starting rows on the host and not on the TPU."""

    @property
    def is_set(self) -> bool:
        return self.max_ids_per_table is not None

    @model_validator(mode="after")
    def _all_or_none(self) -> Self:
        limits = ("max_ids_per_chip_per_sample", "max_ids_per_table", "max_unique_ids_per_table")
        missing = [name for name in limits if getattr(self, name) is None]
        if missing and (
            len(missing) < len(limits) or self.allow_id_dropping or self.initialize_tables_on_host
        ):
            raise ValueError(f"takes effect only with all three limits. Also set {', '.join(missing)}")
        return self


class ModelConfig(Section):
    """The shape of the network."""

    deep: bool = True
    """Use the deep part: embeddings, bottom MLP, interaction and top MLP."""
    linear: bool = True
    """Use the linear (wide) part: one weight for each id, bucket and dense value."""
    combine: Literal["blend", "sum"] = "blend"
    """With both parts: `blend` trains each alone and averages their logits; `sum` trains their sum."""
    deep_share: float | None = Field(None, ge=0, le=1)
    """The deep part's weight in a blend. The default rises from 0.3 to 1 with the rows trained on."""
    interaction: Literal["dot", "cross", "multi_layer_dcn", "mask_net"] = "multi_layer_dcn"
    """`dot` is DLRM's, `cross` one full-rank cross layer, `multi_layer_dcn` DCN-v2's; or MaskNet's."""
    embedding_dim: PerTable = 8
    """One width, or one for each embedding table. Dense buckets and crosses take the largest."""
    embedding_stddev: float | None = Field(0.003, gt=0)
    """The standard deviation of the embeddings' initial values. `null` is 1/sqrt(width)."""
    bottom_mlp: tuple[Size, ...] | None = None
    """Layer sizes for the dense values. The default is none, or for `dot` one of the embeddings' width."""
    top_mlp: tuple[Size, ...] = (64, 1)
    """Layer sizes after the interaction. The last is 1."""
    dropout: float = Field(0, ge=0, lt=1)
    """The dropout rate in `top_mlp`."""
    batch_norm: bool = False
    """Normalise the hidden layers of `top_mlp` over the batch."""
    concat_dense: bool = True
    """Append the bottom MLP's output to the interaction's."""
    skip_gather: bool = True
    """For `dot`: zero the repeated half of the products and keep it, which is faster on a TPU."""
    dcn: DcnConfig = DcnConfig()
    mask_net: MaskNetConfig = MaskNetConfig()
    attention_units: int = Field(8, ge=1, le=1024)
    """The width of the attention layer that compares a `sequence`'s items with the candidate."""
    embedding_layer: Literal["fused", "partial_tpu", "tpu"] = "fused"
    """`fused` is the fastest off a TPU; the others are TFRS's `PartialTPUEmbedding` and `TPUEmbedding`."""
    size_threshold: int = Field(50_000, ge=-1)
    """For `partial_tpu`: tables of up to this many rows stay Keras tables. With -1 all do."""
    pipelining: bool = False
    """Overlap embedding and dense execution on a TPU."""
    sparse_core: SparseCoreConfig = SparseCoreConfig()
    export_bits: Literal[8, 32] | None = None
    """Bits for each table entry in the export. The default is 8 above 5 million weights, else 32."""

    @property
    def bottom_layers(self) -> list[int]:
        if self.bottom_mlp is None:
            return [largest(self.embedding_dim)] if self.interaction == "dot" else []
        return list(self.bottom_mlp)

    @property
    def is_blend(self) -> bool:
        return self.deep and self.linear and self.combine == "blend"
