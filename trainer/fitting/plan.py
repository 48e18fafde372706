"""Works out, before the first step, which rows each worker reads and how long training takes."""

import dataclasses
import math

from clickrank.config import Config
from clickrank.config.model_rules import dynamic_tables
from clickrank.errors import ConfigError, DataError
from clickrank.runs.training_job import TrainingJob
from trainer.fitting.label_starts import sample_labels
from trainer.fitting.pieces import Piece, down_sample, find_pieces, hold_out, share_out
from trainer.fitting.state import SavedState
from trainer.fitting.strategies import Cluster
from trainer.heads.further import LabelStart
from trainer.optimizers.pace import Pace

_STEPS_A_PASS = 250
_SMALL_LOG_ROWS, _SMALL_LOG_PASSES = 250_000, 3
_FEW_LIVE_ROWS = 500_000
_DROPOUT, _EMBEDDING_L2, _AVERAGED_SHARE = 0.2, 0.5, 0.6
_SLOWEST_DENSE_RATE = 0.2
_EVEN_BLEND_ROWS = 100_000
_SMALLEST_BATCH, _LARGEST_BATCH = 32, 4096


@dataclasses.dataclass(frozen=True)
class FitPlan:
    pace: Pace
    training: list[list[Piece]]
    """For each worker."""
    validation: list[list[Piece]]
    """For each worker."""
    validation_steps: int
    validation_interval: int
    log_interval: int
    log_odds: float
    """Of a click, before down-sampling."""
    mean_weight: float
    feature_dropout: float
    rows_seen: int
    """Distinct rows that the model will have trained on, with those of the models that it continues."""
    deep_share: float
    least_deep_share: float = 0.5
    further_starts: tuple[LabelStart, ...] = ()
    embedding_l2: float = 0
    averaged_share: float = 0


def plan_fit(job: TrainingJob, cluster: Cluster, earlier: SavedState | None) -> FitPlan:
    settings = job.config.training
    pieces, held = hold_out(find_pieces(job.shards), settings.validation.fraction)
    task, rate = job.config.task, settings.negative_sampling_rate
    training = [down_sample(share, rate, task) for share in share_out(pieces, cluster.workers)]
    rows = sum(piece.kept for share in training for piece in share)
    if not all(training) and (rows or not (job.warm_start_dir or settings.max_steps == 0)):
        raise DataError(f"There are {rows} training rows for {cluster.workers} worker(s). Give a longer log.")
    batch = settings.batch_size or automatic_batch(rows, cluster.replicas)
    if batch % cluster.replicas:
        raise ConfigError(
            f"training.batch_size: {batch} rows cannot be shared equally by {cluster.replicas} replicas. "
            f"Use a multiple of {cluster.replicas}."
        )
    # A step on the same rows many times over teaches nothing more, and only counts them too often.
    batch = min(batch, max(math.ceil(rows / cluster.replicas), 1) * cluster.replicas)
    # In a second pass the ids' own rows would take over from their counts, and serve the next period worse.
    counts = bool(job.config.counter_layout)
    is_small = rows <= _SMALL_LOG_ROWS and not (earlier or counts or settings.epochs)
    # New dense layers need more steps to learn the live counts. The tables take those at half their rate.
    # Were each warm start to do the same, the model would come to trust the ids more with every period.
    twice = bool(job.config.live_layout) and rows <= _FEW_LIVE_ROWS and not (earlier or settings.epochs)
    epochs = settings.epochs or (_SMALL_LOG_PASSES if is_small else 2 if twice else 1)
    l2, averaged = _against_overfitting(job.config) if is_small else (0, 0)
    steps = math.ceil(rows * epochs / batch)
    if settings.max_steps is not None:
        steps = min(steps, settings.max_steps)
    validation = share_out(held, cluster.workers)
    longest = max(sum(piece.rows for piece in share) for share in validation)
    (first, *further), mean_weight = sample_labels(pieces, task, rows)
    dropout, deep_share = settings.feature_dropout, job.config.model.deep_share
    rows_seen = min(rows, steps * batch) + (earlier.rows if earlier else 0)
    least_share = earlier.least_deep_share if earlier else 0.3  # A warm start must not shift the blend.
    least_share = 0.5 if counts else least_share
    if deep_share is None:
        # A linear model is hard to beat on a short log, and only holds a deep one back on a long one.
        deep_share = max(least_share, rows_seen / (rows_seen + _EVEN_BLEND_ROWS))
    dense_rate = 1.0
    if earlier and job.config.window.learn_newest:  # One short period must not undo what many have taught.
        dense_rate = max(math.sqrt(rows / max(rows_seen, 1)), _SLOWEST_DENSE_RATE)
    return FitPlan(
        pace=Pace(
            batch,
            batch // cluster.replicas,
            steps,
            settings.anneal,
            earlier.steps if earlier else 0,
            dense_rate,
            0.5 if twice else 1,
        ),
        training=training,
        validation=validation,
        validation_steps=math.ceil(longest / (batch // cluster.workers)),
        validation_interval=settings.validation.interval or max(math.ceil(rows / batch / 4), 1),
        log_interval=settings.log_interval or min(max(math.ceil(steps / 10), 1), 1000),
        log_odds=first.prior,
        mean_weight=mean_weight,
        feature_dropout=_DROPOUT * (epochs > 1 and not twice) if dropout is None else dropout,
        rows_seen=rows_seen,
        deep_share=deep_share,
        least_deep_share=least_share,
        further_starts=tuple(further),
        embedding_l2=l2 if settings.embedding_l2 is None else settings.embedding_l2,
        averaged_share=averaged if settings.average_weights is None else settings.average_weights,
    )


def _against_overfitting(config: Config) -> tuple[float, float]:
    """The L2 and the averaged share that go with several passes, as far as this config can have them."""
    training = config.training
    if training.strategy == "tpu" or "ftrl" in (
        training.embedding_optimizer.name,
        training.linear_optimizer.name,
    ):
        return 0, 0
    return _EMBEDDING_L2, 0 if dynamic_tables(config) or training.validation.fraction else _AVERAGED_SHARE


def automatic_batch(rows: int, replicas: int) -> int:
    """A power of two that gives a pass a few hundred steps: enough to learn, and no more to pay for."""
    wanted = min(max(rows / _STEPS_A_PASS, _SMALLEST_BATCH), _LARGEST_BATCH)
    return math.ceil(2 ** round(math.log2(wanted)) / replicas) * replicas
