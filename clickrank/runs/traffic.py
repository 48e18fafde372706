"""What the request log says of the live release: skew, and how a second version compares."""

import itertools
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow.compute as pc
from pydantic import BaseModel

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ClickrankError
from clickrank.judging.skew.distributions import score_counts
from clickrank.judging.skew.findings import ColumnSkew, find_skew
from clickrank.judging.versions import VersionComparison, compare_versions
from clickrank.logs import request_log
from clickrank.releases.figures import load_figures
from clickrank.releases.ledger import Ledger

_SKEW_ROWS, _LABELLED_ROWS = 100_000, 1_000_000
_MOST_FILES = 500
_MOST_COMPARISONS = 3
_OLDEST = timedelta(days=3)


class TrafficReview(BaseModel):
    """Of the newest rows that the server returned."""

    request_log: str
    version: int
    """The live release, with whose training rows they are compared."""
    rows: int = 0
    requests: int = 0
    newest: datetime | None = None
    columns: list[ColumnSkew] = []
    mean_score: float | None = None
    training_mean_score: float | None = None
    score_shares: list[float] = []
    """By the bins of `SCORE_BOUNDS`."""
    training_score_shares: list[float] = []
    versions: list[VersionComparison] = []
    notes: list[str] = []

    @property
    def alerts(self) -> list[str]:
        """One for each column that differs."""
        remedy = "Check what the clients send. If it changes by nature, list it in checks.ignore."
        return [f"{column.finding} {remedy}" for column in self.columns if column.finding]

    def lines(self) -> list[str]:
        """The rest, in short."""
        lines = []
        if self.newest:
            verdict = ", like the training rows" if self.columns and not self.alerts else ""
            lines.append(f"the last {self.requests:,}, up to {self.newest:%Y-%m-%d %H:%M} UTC{verdict}")
        return [*lines, *(pair.sentence for pair in self.versions), *self.notes]


def review_traffic(config: Config) -> TrafficReview | None:
    """None without a request log or a release. A log that cannot be read gives a note, and no error."""
    settings, ledger = request_log.log_settings(config), Ledger(config)
    if not settings.path or not (live := ledger.live()):
        return None
    review = TrafficReview(request_log=settings.path, version=live.version)
    try:
        files = itertools.islice(request_log.newest_files(settings.path), _MOST_FILES)
        rows = request_log.newest_rows(files, _SKEW_ROWS)
        labelled = _labelled_comparisons(config, settings.path)
    except (ClickrankError, OSError) as error:
        review.notes.append(f"The request log cannot be read: {error}")
        return review
    if not len(rows):
        review.notes.append(f"The request log {settings.path} has no rows yet.")
        return review

    requests, scores = request_log.request_numbers(rows), rows[request_log.SCORE].to_numpy()
    review.rows, review.requests = len(rows), int(requests[-1]) + 1
    review.newest = newest = pc.max(rows[request_log.TIME]).as_py()
    if datetime.now(UTC) - newest > _OLDEST:
        review.notes.append("Nothing has been logged for days, so nothing is compared.")
        return review
    review.mean_score, review.score_shares = float(scores.mean()), (score_counts(scores) / len(rows)).tolist()
    figures = load_figures(ledger.model_dir(live), ledger.archive(live))
    review.columns = find_skew(rows, requests, figures, config.checks.ignore)
    if profile := figures.profile:
        review.training_mean_score, review.training_score_shares = profile.mean_score, profile.score_shares
    else:
        review.notes.append(
            f"Version {live.version} has no profile to compare requests with. The next one will."
        )
    # A pair of versions is compared by its clicks once it has any, and until then by its scores.
    pairs = {(pair.live.version, pair.second.version) for pair in labelled}
    fresh = [pair for pair in compare_versions(rows) if (pair.live.version, pair.second.version) not in pairs]
    review.versions = [*fresh, *labelled][:_MOST_COMPARISONS]
    return review


def _labelled_comparisons(config: Config, folder: str) -> list[VersionComparison]:
    label = config.data.label
    files = filter(storage.is_file, reversed(request_log.labelled_files(folder)))
    rows = request_log.newest_rows(files, _LABELLED_ROWS, [label.name])
    if label.name not in rows.column_names:
        return []
    clicked = rows[label.name].to_numpy() >= np.float32(1 if label.threshold is None else label.threshold)
    return compare_versions(rows, clicked)
