"""The `features` section: how raw columns become model inputs."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from clickrank.schema.columns import Column
from clickrank.schema.section import Section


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
    """A token needs this many training sightings to enter a vocabulary."""
    top_k: int = Field(10_000_000, ge=1)
    """Most tokens in a vocabulary."""
    unknown_buckets: int = Field(1, ge=1, le=1 << 24)
    """Rows that the tokens outside a vocabulary share."""
    hash_buckets: int = Field(100_000, ge=1, lt=(1 << 31) - 1)
    """Rows of a hashed table."""
    modulo: int = Field(10_000_000, ge=1, le=1 << 40)
    """For `hex_modulo`."""
    size: int | None = Field(None, ge=1, lt=(1 << 31) - 2)
    """For `identity`: ids run from 0 to `size` - 1. Others count as unknown."""
    table: str | None = None
    """For `dynamic`: columns that name the same table share it."""
    combiner: Literal["mean", "sum"] = "mean"
    """How a multi-hot column's embeddings are pooled."""

    @property
    def has_vocabulary(self) -> bool:
        return self.encoding in ("vocabulary", "hex_modulo")

    @model_validator(mode="after")
    def _fits_encoding(self) -> Self:
        if self.table and self.encoding != "dynamic":
            raise ValueError(f"only dynamic columns share a table; received encoding {self.encoding}")
        return self


class FeaturesConfig(Section):
    """How raw columns become model inputs."""

    dense: DenseEncoding = DenseEncoding()
    """For every dense column."""
    categorical: TokenEncoding = TokenEncoding()
    """For every categorical and multi-hot column."""
    columns: dict[str, dict[str, Any]] = {}
    """By column name: the keys of `dense` or `categorical` that differ for that column."""

    def for_dense(self, column: Column) -> DenseEncoding:
        return DenseEncoding.model_validate(self.dense.model_dump() | self.columns.get(column.name, {}))

    def for_tokens(self, column: Column) -> TokenEncoding:
        return TokenEncoding.model_validate(self.categorical.model_dump() | self.columns.get(column.name, {}))

    def for_column(self, column: Column) -> DenseEncoding | TokenEncoding:
        return self.for_dense(column) if column.kind == "dense" else self.for_tokens(column)
