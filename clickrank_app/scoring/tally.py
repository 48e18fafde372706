"""What a scoring job has seen so far."""

from collections import Counter

import pyarrow as pa

from clickrank.judging.metrics import ScoreHistogram
from clickrank.judging.skew.counts import count_columns
from clickrank.judging.skew.findings import nearly_blank
from clickrank.judging.skew.profile import TrainingFigures
from clickrank.logs.reader.parsed import BadRow
from clickrank_app.scoring.rows import Scored

# A sum costs as much as its larger part, so batches gather before they join the whole.
_RECENT_ROWS = 250_000
_MOST_SAMPLES = 64


class Tally:
    def __init__(self) -> None:
        self.rows = self.bad_rows = 0
        self.first_bad: BadRow | None = None
        self.warnings: Counter[str] = Counter()
        self._earlier = self._recent = ScoreHistogram()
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
        labelled = rows.filter(rows["label"].is_valid())
        if not len(labelled):
            return
        labels, scores = labelled["label"].to_numpy(), labelled["probability"].to_numpy()
        self._recent += ScoreHistogram.of(labels, scores, labelled["weight"].fill_null(1).to_numpy())
        if self._recent.rows > _RECENT_ROWS:
            self._earlier, self._recent = self._earlier + self._recent, ScoreHistogram()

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
        return self._earlier.rows + self._recent.rows

    @property
    def metrics(self) -> dict[str, float | None] | None:
        """None without labels."""
        if not self.labelled_rows:
            return None
        seen = self._earlier + self._recent
        return {"auc": seen.auc(), "log_loss": seen.log_loss(), "calibration": seen.calibration()}
