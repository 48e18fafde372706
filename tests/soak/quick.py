"""A run without Beam or TensorFlow: logistic regression, with the real plan, checks, gate and ledger."""

import io
import itertools
import tempfile
import zlib
from unittest import mock

import numpy as np
import pyarrow as pa

from clickrank import storage
from clickrank.errors import DataError
from clickrank.judging.figures import column_aucs
from clickrank.judging.metrics.comparison import compare
from clickrank.judging.results import Served
from clickrank.logs import reader
from clickrank.logs.periods import parsing, routing
from clickrank.logs.periods.parsed_log import Manifest
from clickrank.releases.ledger import Ledger
from clickrank.runs import announcement, lifecycle
from clickrank.runs.gating import new_release, pass_gate
from clickrank.runs.new_columns import may_lack
from clickrank.runs.periods import parsed_log
from clickrank.runs.review import Review
from clickrank.runs.summary import StepResult
from clickrank.storage import store
from clickrank.storage.parquet import read_table

_WIDTH = 256


class QuickModel:
    """Hashed tokens and the logs of numbers. Each update weighs the past as a prior that slowly fades."""

    def __init__(self, weights=None, precision=None):
        self.weights = np.zeros(_WIDTH) if weights is None else weights
        self.precision = np.zeros(_WIDTH) if precision is None else precision

    @classmethod
    def load(cls, folder):
        return cls(*np.load(io.BytesIO(storage.read_bytes(f"{folder}/weights.npy"))))

    def save(self, folder):
        with storage.open_write(f"{folder}/weights.npy") as stream:
            np.save(stream, np.stack([self.weights, self.precision]))
        storage.write_bytes(f"{folder}/saved_model.pb", b"")
        store.seal(folder)

    def score(self, rows):
        places, values = _inputs(rows)
        return (1 / (1 + np.exp(-(self.weights[places] * values).sum(axis=0)))).astype(np.float32)

    def fit(self, rows):
        (places, values), labels = _inputs(rows), rows["click"].to_numpy()
        used, places = np.unique(places, return_inverse=True)
        inputs = np.zeros((len(rows), len(used)))
        np.add.at(inputs, (np.arange(len(rows))[None], places.reshape(values.shape)), values)
        start, prior = self.weights[used], (1 + 0.8 * self.precision[used]) * (used > 0) + 1e-3
        prior[0] += min(self.precision[0], 30)  # A day of few clicks does not set the base rate alone.
        weights = start.copy()
        weights[0] = weights[0] or np.log((labels.sum() + 1) / (len(labels) - labels.sum() + 1))
        for _ in range(5):
            scores = 1 / (1 + np.exp(-inputs @ weights))
            curvature = inputs.T @ (inputs * (scores * (1 - scores))[:, None])
            weights -= np.linalg.solve(
                curvature + np.diag(prior), inputs.T @ (scores - labels) + prior * (weights - start)
            )
        self.weights[used], self.precision[used] = weights, prior + np.diag(curvature) / 2


def _inputs(rows):
    places, values = [np.zeros(len(rows), int)], [np.ones(len(rows))]
    for name in rows.column_names[1:]:
        column = rows[name].combine_chunks()
        if pa.types.is_string(column.type):
            encoded = column.fill_null("").dictionary_encode()
            hashed = [
                3 + zlib.crc32(f"{name}={token}".encode()) % (_WIDTH - 3)
                for token in encoded.dictionary.to_pylist()
            ]
            places.append(np.array(hashed)[encoded.indices.to_numpy()])
            values.append(np.ones(len(rows)))
        else:
            numbers = np.log(column.to_numpy(zero_copy_only=False)) - 3
            places.append(1 + np.isnan(numbers))
            values.append(np.nan_to_num(numbers, nan=1))
    return np.stack(places), np.stack(values)


@mock.patch.object(announcement, "report", lambda *_: None)
def quick_run(config):
    """As `pipeline.local.run`, but with no report, and with no lock, as in a bucket."""
    run_id = lifecycle.new_run_id()
    try:
        lifecycle.start(config, run_id)
        plan = lifecycle.begin(config, run_id, ledger := Ledger(config))
        if not plan.unchanged:
            _steps(plan, ledger)
        return lifecycle.open_summary(ledger.workdir, run_id)
    except Exception as error:
        return lifecycle.abort(config, run_id, error)


def _steps(plan, ledger):
    def record(step, result):
        return lifecycle.record(plan.config, plan.run_id, result.model_copy(update={"step": step}))

    for period in plan.periods:
        _parse(period, plan)
    review, served = Review(plan), {}
    for period in review.unscored():
        overall = _evaluate(
            [plan.parsed(period.key)], [QuickModel.load(ledger.model_dir(plan.live))], plan
        ).overall
        served[period.day] = Served(
            period=period.day, version=plan.live.version, fresh=review.is_fresh(period), overall=overall
        )
    reviewed = review.conclude(served)
    splits, used = reviewed.splits, [period.key for period in plan.periods]
    for division in reviewed.divisions:
        missing = {
            way: log
            for way, log in enumerate((division.rest, division.held))
            if not store.can_reuse(log.folder)
        }
        for number, route in enumerate(
            routing.routes(division.whole, division.router, missing) if missing else []
        ):
            route.follow(number)
        for log in missing.values():
            routing.gather(log)
    found = (
        {"days": splits.reports(set()), "store_keys": used + [s.key for s in splits.segments]}
        if splits
        else {"store_keys": used}
    )
    if record("DataChecks", reviewed.result.model_copy(update=found)).status != "running":
        return
    model = QuickModel.load(ledger.archive(plan.parent).model) if plan.parent else QuickModel()
    # An update takes a period at a time, oldest first, so that the newest rows weigh most, as in the Trainer.
    training = [s for s in splits.segments if s.role == "train" and plan.parsed(s.key).rows]
    for _, segments in itertools.groupby(training, lambda segment: plan.parent and segment.name):
        model.fit(_rows(plan.parsed(segment.key) for segment in segments))
    models = [model, *([QuickModel.load(ledger.model_dir(plan.baseline))] if plan.baseline else [])]
    judged = {
        role: [plan.parsed(s.key) for s in splits.judged if s.role == role] for role in ("eval", "reserve")
    }
    evaluation = _evaluate(judged["eval"] + judged["reserve"], models, plan)
    for name, role in (("holdout", "eval"), ("reserve", "reserve")) if plan.learns_newest else ():
        setattr(evaluation, name, _evaluate(judged[role], models, plan).overall if judged[role] else None)
    strengths = column_aucs(_rows(judged["eval"] + judged["reserve"]), plan.config.data)
    summary = record("Evaluator", pass_gate(splits, ledger, evaluation, strengths))
    if summary.status == "running":
        release = new_release(splits, summary)
        with tempfile.TemporaryDirectory() as folder:
            model.save(f"{folder}/model")
            ledger.archive(release).fill(f"{folder}/model", f"{folder}/none", f"{folder}/none", plan.config)
        record(
            "Pusher",
            StepResult(
                status="released",
                version=ledger.push(release).version,
                trained_through=release.last_training_day,
            ),
        )


def _parse(period, plan):
    log = parsed_log(plan.config, period.key)
    if store.can_reuse(log.folder):
        return
    try:
        uris = [file.uri for file in period.files]
        chunks = reader.plan_log(uris, plan.config.data, may_lack=may_lack(period.key, plan.config))
        for number, chunk in enumerate(chunks):
            parsing.store_chunk(log, number, chunk.uri, reader.read_chunk(chunk))
        log.finish(parsing.assemble(log, len(chunks), plan.config.data))
    except DataError as error:
        if not plan.outlives_bad_files:
            raise
        log.finish(Manifest(parts=[])) if isinstance(error, reader.NoRowsError) else log.give_up(error)


def _rows(logs):
    return pa.concat_tables(read_table(uri) for log in logs for uri in log.files)


def _evaluate(logs, models, plan):
    rows = _rows(logs)
    scores = dict(zip(("candidate", "live"), (model.score(rows) for model in models), strict=False))
    return compare(lambda: [pa.table(plan.config.task.targets(rows) | scores)], {}, plan.config.gate)
