"""Draws the rows of a schema, a batch at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from clickrank_app.profile.document import ColumnProfile, Planted, Profile
from clickrank_app.synth.numbers import Numbers
from clickrank_app.synth.planted import BestAuc, PlantedModel
from clickrank_app.synth.source import ColumnSource, Setting
from clickrank_app.synth.tokens import Blanks, Keys, TokenLists, Tokens

BATCH_BYTES = 64 << 20
BATCH_ROWS = 1 << 15
TUNING_ROWS = 1 << 15

_SOURCES: dict[str, Callable[[ColumnProfile, Setting], ColumnSource]] = {
    "dense": Numbers,
    "weight": Numbers,
    "categorical": Tokens,
    "slice": Tokens,
    "multi_hot": TokenLists,
    "key": Keys,
    "ignore": Blanks,
}


class Generator:
    """The schema fixes the tokens and the planted model; `seed` chooses only the rows."""

    def __init__(self, profile: Profile, seed: int) -> None:
        self._profile, self._seed = profile, seed
        self._planted = profile.planted or Planted()
        self._drawn = {name: it for name, it in profile.columns.items() if it.kind != "label"}
        self._label = next((name for name in profile.columns if name not in self._drawn), None)
        self.best = BestAuc() if self._label else None

    def day(self, day: int, rows: int) -> Iterator[pa.RecordBatch]:
        model = self._model(day)
        sources = self._sources(day, rows)
        rng = np.random.default_rng([self._seed, day, 3])
        for start, count in _batches(sources, rows):
            drawn = [source.draw(rng, start, count) for source in sources]
            columns = {name: it.values for name, it in zip(self._drawn, drawn, strict=True)}
            if model and self._label and self.best:
                scores = model.scores([it.signal for it in drawn])
                columns[self._label] = labels = model.labels(rng, scores)
                self.best.add(scores, labels.to_numpy() >= model.threshold)
            yield pa.record_batch({name: columns[name] for name in self._profile.columns})

    def _sources(self, day: int, rows: int) -> list[ColumnSource]:
        return [
            _SOURCES[column.kind](column, Setting(self._planted, at, day, rows, self._profile.rows or 0))
            for at, column in enumerate(self._drawn.values())
        ]

    def _model(self, day: int) -> PlantedModel | None:
        if not self._label:
            return None
        # Tuned on a day of its own size, the model is the same however many rows are asked for.
        sources = self._sources(day, max(self._profile.rows or 1 << 30, TUNING_ROWS))
        learnable = [
            0 if column.kind == "slice" else source.learnable * (1 - column.missing)
            for source, column in zip(sources, self._drawn.values(), strict=True)
        ]
        label = self._profile.columns[self._label]
        model = PlantedModel(self._planted, label, self._profile.click_rate, learnable)
        rng = np.random.default_rng([self._planted.seed, 0, 4])
        _, count = next(_batches(sources, TUNING_ROWS))
        model.tune([source.draw(rng, 0, count).signal for source in sources])
        return model


def _batches(sources: list[ColumnSource], rows: int) -> Iterator[tuple[int, int]]:
    size = int(np.clip(BATCH_BYTES / sum(source.row_bytes for source in sources), 2, BATCH_ROWS))
    return ((start, min(size, rows - start)) for start in range(0, rows, size))
