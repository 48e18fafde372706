"""A learner without TensorFlow: logistic regression on hashed ids, bucketed numbers and the real counters."""

import functools
import io
import zlib
from dataclasses import replace
from unittest import mock

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.errors import ClickrankError
from clickrank.logs.periods.sketch import mix, row_hashes
from clickrank.mapping import inline
from clickrank.releases.ledger import Ledger
from clickrank.runs import announcement, lifecycle
from clickrank.runs.training_job import RESULT_FILE, STATE_DIR, TrainingJob, TrainingResult
from clickrank.schema import feature_spec
from clickrank.schema.counters import NO_HISTORY
from clickrank.schema.live import VALUES
from clickrank.schema.signature import INPUTS_FILE, OUTPUTS_FILE, ModelInputs, ModelOutputs
from clickrank.storage import store
from clickrank_steps import counters
from clickrank_steps.env import Env
from clickrank_steps.run import run_steps
from transforms.counting.counters import KnownCounts, load_table, served_uri

_WIDTH = 1 << 13
_PRIOR, _MEMORY, _PASSES = 6.0, 0.85, 4


def quick_env(config, **settings):
    return Env(lifecycle.new_run_id(), Ledger(config, **settings), inline, QuickLearner())


@mock.patch.object(announcement, "report", lambda *_: None)
def quick_run(config, **settings):
    """The real steps, with no report, and with no lock, as in a bucket."""
    return run_steps(config, quick_env(config, **settings))


def keys_of(rows, layout):
    table = pa.Table.from_batches([rows])
    hashes = [row_hashes(table.select(layout.ids_of(counter))) for counter in layout.counters]
    return (np.stack(hashes, axis=1) >> np.uint64(1)).astype(np.int64)


def _places(rows, inputs, counts, block=None):
    """[features, rows]: the weight that each feature of each row selects. Weight 0 is the intercept."""
    codes = {}
    for column in (column for column in inputs.columns if column.kind != "time"):
        if column.kind == "dense":
            numbers = rows[column.name].to_numpy(zero_copy_only=False)
            bucket = np.where(
                np.abs(numbers) <= 9,
                np.floor(numbers),
                np.sign(numbers) * (3 + 3 * np.log(np.abs(numbers) + 1)),
            )
            codes[column.name] = np.nan_to_num(bucket, nan=-999).astype(np.int64).view(np.uint64)
        else:
            codes[column.name] = row_hashes(pa.table([rows[column.name]], ["x"]))
    for counter in inputs.counters.counters if inputs.counters else ():
        own = counts[:, inputs.counters.place(counter)]
        bucket = np.where(own[:, -1] < 0, 100 - own[:, -1], np.round(3 * own[:, -2]))
        codes[str(counter)] = np.where(own[:, -1] == NO_HISTORY, 0, bucket).astype(np.int64).view(np.uint64)
    if inputs.live:
        block = np.zeros((len(rows), inputs.live.width)) if block is None else block
        shown, clicked = block[:, 2::VALUES], block[:, 3::VALUES]  # Of the last hour.
        lifts = np.log((clicked + 1) / (shown * clicked[:, :1] / np.maximum(shown[:, :1], 1) + 1))
        for counter, lift in list(zip(inputs.live.counters, lifts.T, strict=True))[1:]:
            codes[f"live {counter}"] = np.round(3 * lift).astype(np.int64).view(np.uint64)
    salted = [mix(code + np.uint64(zlib.crc32(name.encode()))) for name, code in codes.items()]
    return 1 + (np.stack(salted) % np.uint64(_WIDTH - 1)).astype(np.int32)


def _update(weights, precision, places, labels, shown):
    """One label's weights after these rows. The past is a prior that slowly fades."""
    shown = shown * shown.sum() / max(shown @ shown, 1e-9)  # Weighted rows are worth less than their weight.
    start, prior = weights.copy(), _PRIOR + _MEMORY * precision
    prior[0] = 1e-3 + min(precision[0], 30)  # A period of few clicks does not set the base rate alone.
    if not precision[0]:
        start[0] = weights[0] = np.log((labels @ shown + 0.5) / ((1 - labels) @ shown + 0.5))
    logits, curvature = weights[0] + weights[places].sum(axis=0), np.zeros(_WIDTH)
    for last in np.arange(_PASSES) == _PASSES - 1:
        for own in (np.zeros(len(labels), np.int32), *places, *[np.zeros(len(labels), np.int32)] * int(last)):
            scores = 1 / (1 + np.exp(-logits))
            bend = np.bincount(own, shown * scores * (1 - scores), _WIDTH)
            slope = np.bincount(own, shown * (scores - labels), _WIDTH) + prior * (weights - start) * (
                bend > 0
            )
            step = np.clip(slope / (bend + prior), -1.5, 1.5)
            weights -= step
            logits -= step[own]
            curvature = np.maximum(curvature, bend)
    precision[:] = _MEMORY * precision + curvature


def _save(uri, array):
    with storage.open_write(uri) as stream:
        np.save(stream, array)


def _load(uri):
    return np.load(io.BytesIO(storage.read_bytes(uri)))


class QuickModel:
    def __init__(self, folder):
        self._inputs, self.outputs = (
            ModelInputs.load(f"{folder}/{INPUTS_FILE}"),
            ModelOutputs.of_export(folder),
        )
        self.columns, self.counters, self._weights = (
            self._inputs.columns,
            self._inputs.counters,
            _load(f"{folder}/weights.npy"),
        )
        self.live = self._inputs.live
        if self.counters:
            tables = [load_table(served_uri(folder, at)) for at in range(len(self.counters.counters))]
            self.counts = KnownCounts(self.counters, keys_of, tables)

    def predict(self, rows):
        return self.predict_with_counts(rows, self.counts(rows) if self.counters else None)

    def predict_with_counts(self, rows, counts, block=None):
        logits = self._weights[:, :1] + self._weights[:, _places(rows, self._inputs, counts, block)].sum(
            axis=1
        )
        return (1 / (1 + np.exp(-logits))).astype(np.float32)


@functools.lru_cache(maxsize=8)
def _model(folder, _stamp):
    try:
        return QuickModel(folder)
    except (ValueError, OSError) as error:
        raise ClickrankError(f"{folder} cannot be loaded: {error}") from None


class QuickLearner:
    keys_of = staticmethod(keys_of)

    def load(self, model_dir):
        return _model(model_dir, storage.stat(f"{model_dir}/weights.npy").stamp)

    def is_large(self, model_dir):
        return False

    def fit_features(self, dataset, folder, parent_features, map, scratch):
        feature_spec.FeatureSpec(features=[], tables=[], dense_width=0).save(
            f"{folder}/features/{feature_spec.FILE_NAME}"
        )
        return [], []

    def encode(self, folder, piece, shards, config, counts, live):
        rows = piece.read().to_batches()[0]
        rows, block = live.read(piece, rows, training=True) if live else (rows, None)
        outcomes = [
            replace(config.task, only=piece.only).outcome(rows, label)[:2] for label in config.task.labels
        ]
        places, outcomes = _places(rows, config.inputs, counts and counts(rows), block), np.array(outcomes)
        for shard, end in zip(shards, np.cumsum([shard.rows for shard in shards]), strict=True):
            own = slice(end - shard.rows, end)
            with storage.open_write(shard.uri) as stream:
                np.savez(stream, places=places[:, own], outcomes=outcomes[..., own])

    def train(self, job_uri):
        job = TrainingJob.load(job_uri)
        state = np.zeros((2, len(job.config.task.labels), _WIDTH))
        state = _load(f"{job.warm_start_dir}/state.npy").astype(float) if job.warm_start_dir else state
        shards = [np.load(io.BytesIO(storage.read_bytes(shard.uri))) for shard in job.shards]
        shards = [(shard["places"], shard["outcomes"]) for shard in shards]
        if not job.warm_start_dir and shards:  # An update takes the oldest rows first, as the Trainer does.
            shards = [tuple(np.concatenate(side, axis=-1) for side in zip(*shards, strict=True))]
        for places, outcomes in shards:
            for weights, precision, (labels, shown) in zip(*state, outcomes, strict=True):
                _update(weights, precision, places, labels, shown)
        _save(f"{job.output_dir}/{STATE_DIR}/state.npy", state.astype(np.float32))
        TrainingResult(examples=sum(shard.rows for shard in job.shards)).save(
            f"{job.output_dir}/{RESULT_FILE}"
        )

    def export(self, job, dataset, folder, model_dir):
        _save(f"{model_dir}/weights.npy", _load(f"{job.output_dir}/{STATE_DIR}/state.npy")[0])
        job.config.inputs.save(f"{model_dir}/{INPUTS_FILE}")
        job.config.outputs.save(f"{model_dir}/{OUTPUTS_FILE}")
        for at in range(len(job.config.counter_layout.counters) if job.config.counter_layout else 0):
            storage.copy(served_uri(f"{folder}/{counters.FOLDER}", at), served_uri(model_dir, at))
        storage.write_bytes(f"{model_dir}/saved_model.pb", b"")
        store.seal(model_dir)
