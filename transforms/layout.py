"""Decides the tables, and where each column's ids stand in a transformed batch."""

from clickrank.config import Config
from clickrank.config.features import TokenEncoding
from clickrank.errors import ConfigError
from clickrank.schema.feature_spec import Feature, FeatureSpec, Table
from transforms.dense import DenseScaling


def feature_spec(config: Config, vocabulary_sizes: dict[str, int], dense: DenseScaling) -> FeatureSpec:
    tables: dict[str, Table] = {}
    features: list[Feature] = []
    used = {False: 0, True: 0}

    def add(table: Table, feature: Feature) -> None:
        dynamic = table.kind == "dynamic"
        if tables.setdefault(table.name, table) is not table and not (
            dynamic and tables[table.name] == table
        ):
            raise ConfigError(f"features: two tables would be named {table.name!r}. Rename one.")
        features.append(feature.model_copy(update={"start": used[dynamic]}))
        used[dynamic] += feature.length

    for column in config.data.of_kind("categorical", "multi_hot"):
        encoding = config.features.for_tokens(column)
        table = _table(column.name, encoding, vocabulary_sizes.get(column.name, 0))
        feature = Feature(name=column.name, table=table.name, start=0, combiner=encoding.combiner)
        if column.kind == "multi_hot":
            feature.multi_hot, feature.length = True, column.max_length
        add(table, feature)
    for slot in dense.slots:
        if slot.bounds is not None:
            table = Table(name=slot.name, kind="buckets", rows=len(slot.bounds) + 2, reserved=1)
            add(table, Feature(name=slot.name, table=slot.name, start=0))
    return FeatureSpec(dense_width=2 * len(dense.slots), tables=list(tables.values()), features=features)


def _table(column: str, encoding: TokenEncoding, vocabulary_size: int) -> Table:
    if encoding.has_vocabulary:
        reserved = 1 + encoding.unknown_buckets
        return Table(name=column, kind="vocabulary", rows=reserved + vocabulary_size, reserved=reserved)
    if encoding.encoding == "hash":
        return Table(name=column, kind="hash", rows=1 + encoding.hash_buckets, reserved=1)
    if encoding.encoding == "identity":
        return Table(name=column, kind="identity", rows=2 + (encoding.size or 0), reserved=2)
    return Table(name=encoding.table or column, kind="dynamic")
