"""Trains the model of one job, and loads it again for the export."""

import math
import tempfile

import tensorflow as tf
import tf_keras as keras

from clickrank import progress, storage
from clickrank.runs.training_job import RESULT_FILE, STATE_DIR, TrainingJob, TrainingResult
from clickrank.schema.feature_spec import FeatureSpec, load_spec
from trainer.cpu import choose_threads
from trainer.fitting.checkpoints import PREFIX, Checkpoints, Progress
from trainer.fitting.intercept import follow_click_rate
from trainer.fitting.loop import Loop
from trainer.fitting.memory import check_memory
from trainer.fitting.pieces import find_pieces
from trainer.fitting.plan import FitPlan, plan_fit
from trainer.fitting.positions import fold_biases, start_biases
from trainer.fitting.state import load_model, save_state
from trainer.fitting.strategies import Cluster, connect
from trainer.fitting.warm_start import carry_over, earlier_state
from trainer.models.click_model import ClickModel
from trainer.models.serving import ServingModel
from trainer.optimizers.pace import optimizer_settings

_MOST_FLOAT_WEIGHTS = 5_000_000


def train(job: TrainingJob) -> TrainingResult:
    """Runs the job, or what an earlier attempt left of it. With several workers, each calls this."""
    config, settings = job.config, job.config.training
    choose_threads(config)
    cluster = connect(settings)
    spec = load_spec(job.features_dir)
    earlier, saved = earlier_state(job, spec)
    plan = plan_fit(job, cluster, saved)
    needed = check_memory(config, spec, plan.pace.batch_size // cluster.workers, continuing=bool(earlier))
    if cluster.chief:
        progress.current().message(
            f"Training {plan.pace.steps:,} steps of {plan.pace.batch_size:,} rows; "
            f"the model needs about {math.ceil(needed / (1 << 20)):,} MB."
        )
        storage.remove(storage.join(job.output_dir, RESULT_FILE))

    checkpoints = Checkpoints(job.output_dir, settings.keep_checkpoints)
    model, state = _start(job, spec, cluster, plan, checkpoints, earlier)
    resumed_from_step = state.step or None
    Loop(job, spec, cluster, plan, model, state).run()
    kept_step = _keep_best(job, model, state, checkpoints) if cluster.chief else state.step

    counts, optimizers = model.count_weights(), optimizer_settings(config)
    result = TrainingResult(
        steps=state.step,
        examples=state.step * plan.pace.batch_size,
        seconds=state.seconds,
        batch_size=plan.pace.batch_size,
        parameters=sum(total for _, total in counts.values()),
        stopped_early=state.step < plan.pace.steps,
        resumed_from_step=resumed_from_step,
        carried_over=state.carried_over,
        zero_weights={name: count for name, count in counts.items() if optimizers[name].l1},
        dynamic_tables=model.statistics(),
        history=state.history,
    )
    if cluster.chief:
        _announce(result)
        steps, least = plan.pace.earlier_steps + kept_step, plan.least_deep_share
        save_state(model, job, plan.pace, steps=steps, rows=plan.rows_seen, least_deep_share=least)
        result.save(storage.join(job.output_dir, RESULT_FILE))
        if not settings.checkpoint_interval:
            checkpoints.clear()
    return result


def load_scorer(job: TrainingJob) -> tf.Module:
    """The finished job's model on a CPU: a module from a transformed batch to probabilities."""
    model = load_model(storage.join(job.output_dir, STATE_DIR), optimizers=False)
    fold_biases(model, find_pieces(job.shards) if model.position else [])
    bits = job.config.model.export_bits
    if bits is None:
        weights = TrainingResult.load(storage.join(job.output_dir, RESULT_FILE)).parameters
        bits = 8 if weights > _MOST_FLOAT_WEIGHTS else 32
    return ServingModel(model, eight_bits=bits == 8)


def _start(
    job: TrainingJob,
    spec: FeatureSpec,
    cluster: Cluster,
    plan: FitPlan,
    checkpoints: Checkpoints,
    earlier: str | None,
) -> tuple[ClickModel, Progress]:
    """The model as the newest checkpoint has it, else as the earlier model left it, else new."""

    def new_model() -> ClickModel:
        keras.utils.set_random_seed(job.config.training.seed)
        model = ClickModel(job.config, spec, plan.pace)
        model.prior.assign(plan.log_odds)
        for label, start in zip(model.further, plan.further_starts, strict=True):
            label.start.assign(list(map(float, start)))
        model.deep_share.assign(plan.deep_share)
        start_biases(model, [piece for share in plan.training for piece in share])
        return model

    def go_on(model: ClickModel, earlier: str) -> float:
        carried_over = carry_over(model, job.config, spec, job.features_dir, earlier)
        if job.config.counter_layout and plan.pace.steps:
            follow_click_rate(model, [piece for share in plan.training for piece in share])
        return carried_over

    with checkpoints.newest() as found, cluster.scope():
        model = new_model()
        if found:
            state, prefix = found
            model.restore(prefix)
            if cluster.chief:
                progress.current().message(f"Resuming from the checkpoint of step {state.step:,}.")
            return model, state
        if not earlier or cluster.is_plain:
            model.build()
    if not earlier:
        return model, Progress()
    if cluster.is_plain:
        return model, Progress(carried_over=go_on(model, earlier))
    # Mirrored and sharded tables cannot be filled row by row, but any of them can read a checkpoint.
    with tempfile.TemporaryDirectory(prefix="clickrank-") as folder:
        with tf.device("CPU:0"):
            staged = new_model()
            staged.build()
            carried_over = go_on(staged, earlier)
            staged.save(storage.join(folder, PREFIX))
        del staged
        with cluster.scope():
            model.restore(storage.join(folder, PREFIX), full_match=job.config.training.strategy != "tpu")
    return model, Progress(carried_over=carried_over)


def _keep_best(job: TrainingJob, model: ClickModel, state: Progress, checkpoints: Checkpoints) -> int:
    """Goes back to the best validation's weights, and returns the step that the model then stands at."""
    if job.config.training.validation.keep_best and state.best_step not in (None, state.step):
        assert state.best_step is not None
        with checkpoints.opened(state.best_step) as found:
            if found:
                model.restore(found[1])
                progress.current().message(f"Keeping the weights of step {state.best_step:,}, the best.")
                return state.best_step
    return state.step


def _announce(result: TrainingResult) -> None:
    if result.stopped_early:
        progress.current().message(f"Stopped early at step {result.steps:,}: validation no longer improved.")
    for name, (zeros, total) in result.zero_weights.items():
        progress.current().message(f"L1 left {zeros:,} of the {total:,} {name} weights at zero.")
    if tables := result.dynamic_tables.values():
        size, admitted, evicted = (sum(t[key] for t in tables) for key in ("size", "admitted", "evicted"))
        progress.current().message(
            f"Dynamic tables: {size:,} rows; {admitted:,} admitted, {evicted:,} evicted."
        )
