"""Compares a model with its baselines on the same rows, and estimates its top pick's click rate."""

from collections.abc import Sequence

import numpy as np

from clickrank.config import Config
from clickrank.judging.metrics import off_policy
from clickrank.judging.metrics.score_files import ScoreFile, compare_sets
from clickrank.judging.metrics.scored import BASELINE
from clickrank.judging.results import CLICK_RATE, Comparison, Evaluation, OffPolicy
from clickrank.mapping import Map, inline
from clickrank.storage.parquet import read_table

_NEED_PROBABILITIES = ("log_loss", "calibration", "normalized_entropy")


def add_baselines(
    found: dict[str, Evaluation], files: Sequence[ScoreFile], config: Config, map: Map, scratch: str
) -> None:
    """Fills in `baselines` and `off_policy` of the set of rows that each file counts towards first."""
    files = [file._replace(sets=file.sets[:1], is_sliced=False) for file in files]

    def against(name: str, *, ranks_only: bool) -> dict[str, Comparison]:
        own = [file._replace(baseline=BASELINE + name, ranks_only=ranks_only) for file in files]
        return {key: it.overall for key, it in compare_sets(own, {}, config.gate, map, scratch).items()}

    for name in (CLICK_RATE, *(column.name for column in config.data.of_kind("baseline"))):
        compared = against(name, ranks_only=False)
        if any(piece.live and piece.live.not_finite for piece in compared.values()):
            compared = {key: _ranks_of(piece) for key, piece in against(name, ranks_only=True).items()}
        for key, piece in compared.items():
            found[key].baselines[name] = piece
    if config.data.of_kind("propensity"):
        for key in {file.sets[0] for file in files}:
            found[key].off_policy = _off_policy([file.uri for file in files if key in file.sets], config)


def _ranks_of(piece: Comparison) -> Comparison:
    """Without the figures that mean nothing for a score that is no probability."""
    live = piece.live and piece.live.model_copy(update=dict.fromkeys(_NEED_PROBABILITIES))
    changes = {name: change for name, change in piece.changes.items() if name not in _NEED_PROBABILITIES}
    return piece.model_copy(update={"live": live, "log_loss_change": None, "changes": changes})


def _off_policy(uris: Sequence[str], config: Config) -> OffPolicy:
    if not config.task.group:
        return OffPolicy(doubt="no column of kind group says which candidates belong to one request")
    if config.task.is_sampled:
        return OffPolicy(doubt="the log is sampled, so its requests lack some of their candidates")
    return off_policy.estimate(np.sum(inline(_request_sums, uris), axis=0), config.gate.confidence)


def _request_sums(uri: str) -> np.ndarray:
    table = read_table(uri, ["group", "candidate", "label", "propensity", "impressions"])
    requests, scores, clicks, propensities, labelled = (column.to_numpy() for column in table.columns)
    return off_policy.request_sums(requests, scores, clicks, np.where(labelled > 0, propensities, np.nan))
