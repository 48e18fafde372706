"""Draws the rows of a schema, a batch at a time."""

import datetime
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from clickrank.schema.columns import COMPARED_KINDS, WEIGHING_KINDS
from clickrank_app.profile.document import ColumnProfile, Planted, Profile
from clickrank_app.synth.numbers import Numbers
from clickrank_app.synth.planted import BestAuc, PlantedModel
from clickrank_app.synth.ranking import draw_further_label, draw_history, draw_slots
from clickrank_app.synth.source import ColumnSource, Drawn, Setting
from clickrank_app.synth.timed import FadingItems, Requests, TimedSource, Times
from clickrank_app.synth.timeline import Moments, Timeline
from clickrank_app.synth.tokens import Blanks, Keys, TokenLists, Tokens

BATCH_BYTES = 64 << 20
BATCH_ROWS = 1 << 15
TUNING_ROWS = 1 << 15
FIRST_DAY = datetime.date(2026, 3, 1)

_SOURCES: dict[str, Callable[[ColumnProfile, Setting], ColumnSource]] = {
    **dict.fromkeys(("dense", *WEIGHING_KINDS, *COMPARED_KINDS), Numbers),
    "categorical": Tokens,
    "slice": Tokens,
    "multi_hot": TokenLists,
    "key": Keys,
    "ignore": Blanks,
}


class Generator:
    """The schema fixes the tokens and the planted model; `seed` chooses only the rows."""

    def __init__(self, profile: Profile, seed: int, first_day: datetime.date = FIRST_DAY) -> None:
        self._profile, self._seed, self._first_day = profile, seed, first_day
        self._planted = profile.planted or Planted()
        self._labels = [name for name, it in profile.columns.items() if it.kind == "label"]
        self._ranked = {
            name: it for name, it in profile.columns.items() if it.kind in ("sequence", "position")
        }
        self._drawn = {n: it for n, it in profile.columns.items() if n not in (*self._labels, *self._ranked)}
        self._label = next(iter(self._labels), None)
        self.best = BestAuc() if self._label else None

    def day(self, day: int, rows: int) -> Iterator[pa.RecordBatch]:
        model = self._model(day)
        sources = self._sources(day, rows)
        rng = np.random.default_rng([self._seed, day, 3])
        timeline = Timeline(self._profile, day, rows)
        for start, count in _batches(sources, rows):
            drawn = self._draw(sources, timeline, rng, start, count)
            columns = {name: it.values for name, it in zip(self._drawn, drawn, strict=True)}
            ranked = self._draw_ranked(rng, dict(zip(self._drawn, sources, strict=True)), drawn)
            columns |= {name: it.values for name, it in ranked.items()}
            if model:
                scores = model.scores([it.signal for it in drawn]) + sum(it.signal for it in ranked.values())
                columns |= self._draw_labels(rng, model, scores, drawn, columns)
            yield pa.record_batch({name: columns[name] for name in self._profile.columns})

    def _draw_ranked(
        self, rng: np.random.Generator, sources: dict[str, ColumnSource | TimedSource], drawn: list[Drawn]
    ) -> dict[str, Drawn]:
        """The sequences and the position, whose signals add to the planted model's score."""
        found, by_name = {}, dict(zip(sources, drawn, strict=True))
        for name, column in self._ranked.items():
            if column.kind == "sequence" and isinstance(items := sources[str(column.of)], Tokens):
                found[name] = draw_history(rng, column, items, by_name[str(column.of)].values)
            else:
                signals = [by_name[column.of].signal] if column.of else [it.signal for it in drawn]
                found[name] = draw_slots(rng, column, signals)
        return found

    def _draw_labels(
        self,
        rng: np.random.Generator,
        model: PlantedModel,
        scores: np.ndarray,
        drawn: list[Drawn],
        columns: dict[str, pa.Array],
    ) -> dict[str, pa.Array]:
        assert self._label and self.best
        labels = {self._label: model.labels(rng, scores)}
        self.best.add(scores, labels[self._label].to_numpy() >= model.threshold)
        if shown := self._profile.columns[self._label].out_of:
            counts = columns[shown].to_numpy().astype(np.int64)
            labels[self._label] = pa.array(rng.binomial(counts, model.probabilities(scores)))
        for at, name in enumerate(self._labels[1:], 1):
            column, own = self._profile.columns[name], model.scores([it.signal for it in drawn], remix=at)
            given = labels[column.given].fill_null(0) if column.given else None
            labels[name] = draw_further_label(rng, column, scores, own, given)
        return labels

    def _sources(self, day: int, rows: int) -> list[ColumnSource | TimedSource]:
        return [
            self._source(column, Setting(self._planted, at, day, rows, self._profile.rows or 0))
            for at, column in enumerate(self._drawn.values())
        ]

    def _source(self, column: ColumnProfile, setting: Setting) -> ColumnSource | TimedSource:
        if column.kind == "time":
            return Times(self._first_day)
        if column.kind == "group":
            return Requests(column, setting)
        return FadingItems(column, setting) if column.births else _SOURCES[column.kind](column, setting)

    def _draw(
        self,
        sources: list[ColumnSource | TimedSource],
        timeline: Timeline,
        rng: np.random.Generator,
        start: int,
        count: int,
    ) -> list[Drawn]:
        """One batch of each column but the label."""
        moments: Moments | None = None
        if any(isinstance(source, TimedSource) for source in sources):
            moments = timeline.draw(rng, start, count)
        drawn: dict[str, Drawn] = {}
        named = zip(self._drawn.items(), sources, strict=True)
        for (name, column), source in sorted(named, key=lambda it: it[0][1].of is not None):
            if isinstance(source, TimedSource):
                assert moments
                drawn[name] = source.draw_at(rng, moments)
            elif column.of and isinstance(source, Tokens):
                drawn[name] = source.belonging_to(drawn[column.of].values)
            else:
                drawn[name] = source.draw(rng, start, count)
            if column.per_request and moments:
                drawn[name] = Drawn(
                    drawn[name].values.take(moments.leaders), drawn[name].signal[moments.leaders]
                )
        return [drawn[name] for name in self._drawn]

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
        drawn = self._draw(sources, Timeline(self._profile, day, count), rng, 0, count)
        model.tune([it.signal for it in drawn])
        return model


def _batches(sources: list[ColumnSource | TimedSource], rows: int) -> Iterator[tuple[int, int]]:
    size = int(np.clip(BATCH_BYTES / sum(source.row_bytes for source in sources), 2, BATCH_ROWS))
    return ((start, min(size, rows - start)) for start in range(0, rows, size))
