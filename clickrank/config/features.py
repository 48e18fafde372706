"""The `features` section: how raw columns become model inputs."""

from typing import Any, Literal

from pydantic import Field, model_validator

from clickrank.schema.columns import Column
from clickrank.schema.section import Section

_KEYS_OF_ENCODING = {
    "vocabulary": ("unknown_buckets",),
    "hex_modulo": ("unknown_buckets", "modulo"),
    "hash": ("hash_buckets",),
    "identity": ("size",),
    "dynamic": (),
}


class DenseEncoding(Section):
    """How a dense column is encoded. A missing value is always flagged, and so differs from zero."""

    scaling: Literal["log", "standard", "reference", "none"] = "log"
    """`log` standardises sign(x) ln(1 + |x|); `standard` standardises x; `reference` is ln(1 + max(x, 0))."""
    buckets: Literal["quantile", "log", "none"] = "quantile"
    """Also embed the value's bucket: of equal shares of training rows, or floor(ln(x)^2) above 2."""
    max_buckets: int = Field(32, ge=2, le=1024)
    """Most quantile buckets."""


class TokenEncoding(Section):
    """How a categorical or multi-hot column is encoded."""

    encoding: Literal["vocabulary", "hash", "hex_modulo", "identity", "dynamic"] = "vocabulary"
    """`hex_modulo` is a vocabulary of hex ids modulo `modulo`; `identity` takes ids already numbered."""
    min_count: int = Field(10, ge=1)
    """An id must occur this often in training to enter a vocabulary."""
    top_k: int = Field(10_000_000, ge=1)
    """Most ids in a vocabulary."""
    unknown_buckets: int = Field(1, ge=1, le=1 << 24)
    """The number of out-of-vocabulary embeddings."""
    hash_buckets: int = Field(100_000, ge=1, lt=(1 << 31) - 1)
    """Rows of a hashed table."""
    modulo: int = Field(10_000_000, ge=1, le=1 << 40)
    """The modulus of the `hex_modulo` encoding."""
    size: int | None = Field(None, ge=1, lt=(1 << 31) - 2)
    """For `identity`: ids run from 0 to `size` - 1. Others count as unknown."""
    table: str | None = None
    """Columns that name the same table share it. The default is the column's own name."""
    combiner: Literal["mean", "sum", "attention"] = "mean"
    """How a list's embeddings are pooled. `attention` is for a sequence, and is its default."""

    @property
    def has_vocabulary(self) -> bool:
        return self.encoding in ("vocabulary", "hex_modulo")

    @property
    def meaning_keys(self) -> tuple[str, ...]:
        """The keys that decide which tokens have the same row, apart from the choice of a vocabulary."""
        return ("encoding", *_KEYS_OF_ENCODING[self.encoding])


class Cross(Section):
    """Columns whose combined values get rows of their own. `[a, b]` is short for `{columns: [a, b]}`."""

    columns: tuple[str, ...] = Field(min_length=2, max_length=8)
    """Categorical ones, dense ones by their buckets, and at most one multi-hot column."""
    hash_buckets: int = Field(100_000, ge=1, lt=(1 << 31) - 1)
    """Rows of its hashed table."""

    @property
    def name(self) -> str:
        return " x ".join(self.columns)

    @model_validator(mode="before")
    @classmethod
    def _from_a_list(cls, given: Any) -> Any:
        return {"columns": given} if isinstance(given, list | tuple) else given


class FeaturesConfig(Section):
    """How raw columns become model inputs."""

    dense: DenseEncoding = DenseEncoding()
    """For every dense column."""
    categorical: TokenEncoding = TokenEncoding()
    """For every categorical and multi-hot column."""
    columns: dict[str, dict[str, Any]] = {}
    """By column name: the keys of `dense` or `categorical` that differ for that column."""
    crosses: tuple[Cross, ...] = ()

    def for_dense(self, column: Column) -> DenseEncoding:
        return DenseEncoding.model_validate(self.dense.model_dump() | self.columns.get(column.name, {}))

    def for_tokens(self, column: Column) -> TokenEncoding:
        """A sequence has the encoding and the table of the column whose ids it lists."""
        settings = self.categorical.model_dump()
        if column.kind == "sequence" and column.of:
            settings |= self.columns.get(column.of, {})
            settings |= {"table": settings["table"] or column.of, "combiner": "attention"}
        return TokenEncoding.model_validate(settings | self.columns.get(column.name, {}))

    def for_column(self, column: Column) -> DenseEncoding | TokenEncoding:
        return self.for_dense(column) if column.kind == "dense" else self.for_tokens(column)
