"""Sequences, shared tables and crosses that cannot work."""

from clickrank.config.features import TokenEncoding
from clickrank.config.sections import Sections


def check_features(config: Sections) -> None:
    """Raises a `ValueError` that starts with the key at fault."""
    _check_sequences(config)
    _check_shared_tables(config)
    _check_crosses(config)


def _check_sequences(config: Sections) -> None:
    items = [column.name for column in config.encoded.of_kind("categorical")]
    for column in config.encoded.token_columns:
        key = f"features.columns.{column.name}"
        if column.kind != "sequence":
            if config.features.for_tokens(column).combiner == "attention":
                raise ValueError(f"{key}.combiner: attention is for a column of kind sequence")
        elif column.of not in items:
            raise ValueError(
                f"data.columns: the sequence {column.name!r} needs `of`, the categorical column whose ids "
                f"it lists; received {column.of!r}. Choose from: {', '.join(items[:60])}"
            )
        elif others := sorted(set(config.features.columns.get(column.name, {})) - {"combiner"}):
            raise ValueError(
                f"{key}.{others[0]}: a sequence shares the table of {column.of}. Set it for that column"
            )


def _check_shared_tables(config: Sections) -> None:
    first: dict[str, tuple[str, TokenEncoding]] = {}
    for column in config.encoded.token_columns:
        own = config.features.for_tokens(column)
        name, other = first.setdefault(own.table or column.name, (column.name, own))
        for key in (*own.meaning_keys, *(("min_count", "top_k") * own.has_vocabulary)):
            if getattr(own, key) != getattr(other, key):
                raise ValueError(
                    f"features.columns.{column.name}.{key}: columns that share a table must agree on it. "
                    f"It is {getattr(other, key)} for {name}, and {getattr(own, key)} for {column.name}"
                )


def _check_crosses(config: Sections) -> None:
    known = {
        column.name: column
        for column in config.encoded.of_kind("categorical", "multi_hot", "dense")
        if column.kind != "dense"
        or (column.width == 1 and config.features.for_dense(column).buckets != "none")
    }
    seen = set()
    for at, cross in enumerate(config.features.crosses):
        key = f"features.crosses.{at}"
        if strangers := [name for name in cross.columns if name not in known]:
            raise ValueError(
                f"{key}: {strangers[0]!r} is not a categorical or multi_hot column, nor one number with "
                f"buckets. Choose from: {', '.join(list(known)[:60])}"
            )
        if len(set(cross.columns)) < len(cross.columns):
            raise ValueError(f"{key}: a column is named twice in {list(cross.columns)}")
        if sum(known[name].is_list for name in cross.columns) > 1:
            raise ValueError(
                f"{key}: at most one of its columns may be a list; received {list(cross.columns)}"
            )
        if frozenset(cross.columns) in seen:
            raise ValueError(f"{key}: an earlier cross has the same columns")
        seen.add(frozenset(cross.columns))
