"""What a scoring job has seen so far."""

from collections import Counter

from clickrank.judging.metrics import ScoreHistogram
from clickrank.logs.reader.parsed import BadRow
from clickrank_app.scoring.rows import Scored

# A sum costs as much as its larger part, so batches gather before they join the whole.
_RECENT_ROWS = 250_000


class Tally:
    def __init__(self) -> None:
        self.rows = self.bad_rows = 0
        self.first_bad: BadRow | None = None
        self.warnings: Counter[str] = Counter()
        self._earlier = self._recent = ScoreHistogram()

    def add(self, scored: Scored, uri: str, lines_before: int) -> None:
        rows = scored.rows
        self.warnings.update(scored.warnings)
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
