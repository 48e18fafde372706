"""What a scoring job has seen so far."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from clickrank.judging.metrics import ScoreHistogram
from clickrank.judging.metrics.regression import ErrorSums
from clickrank.judging.skew.counts import count_columns
from clickrank.judging.skew.findings import nearly_blank
from clickrank.judging.skew.profile import TrainingFigures
from clickrank.logs.reader.parsed import BadRow
from clickrank.schema.columns import Column
from clickrank.schema.signature import ModelOutputs
from clickrank_app.scoring.rows import Scored

# A sum costs as much as its larger part, so batches gather before they join the whole.
_RECENT_ROWS = 250_000
_MOST_SAMPLES = 64


class ScoringTotals:
    def __init__(self, labels: list[Column], outputs: ModelOutputs) -> None:
        self.rows = self.bad_rows = 0
        self.first_bad: BadRow | None = None
        self.warnings: Counter[str] = Counter()
        places = enumerate(zip(labels, outputs.places(labels), strict=True))
        self._labels = [
            _LabelTally(label, at, output) for at, (label, output) in places if output is not None
        ]
        self._samples: list[pa.RecordBatch] = []
        self._stretches, self._stride = 0, 1

    def add(self, scored: Scored, uri: str, lines_before: int) -> None:
        rows = scored.rows
        self.warnings.update(scored.warnings)
        self._keep_sample(scored.sample)
        bad = rows.filter(rows["reason"].is_valid())
        self.rows += len(rows) - len(bad)
        self.bad_rows += len(bad)
        if len(bad) and not self.first_bad:
            line, reason = bad["line"][0].as_py(), bad["reason"][0].as_py()
            self.first_bad = BadRow(file=uri, line=lines_before + line, reason=reason)
        for label in self._labels:
            label.add(rows)

    def blank_columns(self, figures: TrainingFigures) -> dict[str, int]:
        """Warnings of inputs that are all but wholly missing or unknown, with their counts in the sample."""
        if not self._samples:
            return {}
        sample = pa.Table.from_batches(self._samples)
        return nearly_blank(count_columns(sample, sample.column_names, figures.known), figures)

    def _keep_sample(self, sample: pa.RecordBatch) -> None:
        """Of every so many stretches, so that a bounded number of them spans the whole log."""
        if self._stretches % self._stride == 0:
            self._samples.append(sample)
        self._stretches += 1
        if len(self._samples) > _MOST_SAMPLES:
            self._samples, self._stride = self._samples[::2], 2 * self._stride

    @property
    def labelled_rows(self) -> int:
        return self._labels[0].total.rows

    @property
    def metrics(self) -> dict[str, float | None] | None:
        """Of the first label. None without labels."""
        return self.by_label.get(self._labels[0].label.name)

    @property
    def by_label(self) -> dict[str, dict[str, float | None]]:
        """The figures of each label that the log holds and the model predicts."""
        return {own.label.name: own.total.figures() for own in self._labels if own.total.rows}


class _LabelTally:
    def __init__(self, label: Column, at: int, output: int) -> None:
        self.label, self._columns = (
            label,
            [f"values_{at}", f"output_{output}", f"weights_{at}", f"known_{at}"],
        )
        self._sums: Any = ErrorSums if label.numeric else ScoreHistogram
        self._earlier: Any = self._sums()
        self._recent: Any = self._sums()

    @property
    def total(self) -> ScoreHistogram | ErrorSums:
        return self._earlier + self._recent

    def add(self, rows: pa.RecordBatch) -> None:
        if len(known := rows.select(self._columns).filter(pc.greater(rows[self._columns[-1]], 0))):
            self._recent += self._sums.of(*(column.to_numpy() for column in known.columns))
        if self._recent.rows > _RECENT_ROWS:
            self._earlier, self._recent = self.total, self._sums()
