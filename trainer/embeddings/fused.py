"""The default back end: all tables of one width in one variable, so a step has one lookup and one update."""

import itertools

import tensorflow as tf
import tf_keras as keras

from clickrank.schema.batch import Batch
from trainer.embeddings.interface import TableGroup
from trainer.embeddings.static import Place, StaticEmbeddings


class FusedEmbeddings(StaticEmbeddings):
    def __init__(self, part: TableGroup) -> None:
        super().__init__(part)
        features = sorted(part.features, key=lambda feature: (part.widths[feature.table], feature.multi_hot))
        self.widths = [part.widths[feature.table] for feature in features]
        self.tables: dict[str, tf.Variable] = {}
        self._first_rows: dict[str, int] = {}
        for width, group in itertools.groupby((feature.table for feature in features), part.widths.get):
            names = list(dict.fromkeys(group))
            *starts, rows = itertools.accumulate((part.spec.table(name).rows for name in names), initial=0)
            stddev = 0 if part.is_blank else part.stddevs[names[0]]
            start = keras.initializers.TruncatedNormal(stddev=stddev) if stddev else tf.zeros
            self.tables[f"width_{width}"] = tf.Variable(start((rows, width)), name=part.name)
            self._first_rows.update(zip(names, starts, strict=True))
        # A function, so that checkpoints do not reach the variables by a second path.
        self._gather = self.serving().__call__

    def places(self) -> dict[str, Place]:
        widths = self.part.widths
        return {
            name: Place(self.tables[f"width_{widths[name]}"], at) for name, at in self._first_rows.items()
        }

    def trained(self) -> list[tf.Variable]:
        return list(self.tables.values())

    def read(self, batch: Batch) -> tf.Tensor:
        return self._gather(batch)
