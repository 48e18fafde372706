"""A made-up run with every part filled in, and markup wherever a user's text can go."""

import math
from datetime import UTC, datetime, timedelta

from clickrank.judging.results import Check, Comparison, Curves, Estimate, Evaluation, Scores
from clickrank.logs.reader.parsed import BadRow
from clickrank.releases.record import Release
from clickrank.runs.summary import DayReport, RunSummary, TableReport
from clickrank.runs.training_job import HistoryPoint, TrainingResult

TAG = "<img src=x onerror=alert(1)>"
STARTED = datetime(2026, 3, 4, 5, 6, tzinfo=UTC)


def estimate(value, spread=0.005):
    return Estimate(value=value, low=value - spread, high=value + spread)


def comparison(**slice_of):
    return Comparison(
        rows=20_000,
        clicks=5_000,
        candidate=Scores(auc=estimate(0.7612), log_loss=estimate(0.4855), calibration=estimate(1.01)),
        live=Scores(auc=estimate(0.7521), log_loss=estimate(0.4911), calibration=estimate(0.98)),
        auc_change=estimate(0.0091, 0.002),
        log_loss_change=estimate(-0.0056, 0.006),
        **slice_of,
    )


def curves(power):
    grid = [at / 50 for at in range(51)]
    return Curves(
        roc=[(x, x**power) for x in grid],
        precision_recall=[(x, 1 - 0.75 * x ** (1 - power)) for x in grid],
        calibration=[(x * 0.7, x * (1.1 - power)) for x in grid[5::5]],
    )


def summary(**changes):
    bad = BadRow(file=f"logs/{TAG}.tsv", line=1042, reason=f"{TAG} is no number")
    history = [
        HistoryPoint(split=split, step=step, values={"loss": 0.48 + math.exp(-step / 9) / 5, TAG: 1.0})
        for split, steps in (("train", range(1, 60)), (TAG, [59]))
        for step in steps
    ]
    fields = {
        "run_id": "20260304-050600-ab12",
        "started": STARTED,
        "seconds": 41.5,
        "status": "released",
        "version": 3,
        "baseline_version": 2,
        "notes": [f"{TAG} has few values."],
        "steps": {"ExampleGen": 2.5, "Transform": 9.0, "Trainer": 130.0},
        "reused": ["Transform"],
        "days": [
            DayReport(name=name, role=role, rows=20_000, clicks=5_000, fingerprint=f"f00{name}", **more)
            for name, role, more in (
                ("1", "seen", {"parsed": False, "bad_rows": 0}),
                ("2", "train", {"parsed": False, "bad_rows": 0}),
                ("3", "eval", {"parsed": True, "bad_rows": 7, "bad_examples": [bad], "bad_rows_file": TAG}),
            )
        ],
        "data_checks": [
            Check(name="drift", subject=f"3 {column}", passed=True, value=value, limit=0.4, message=text)
            for column, value, text in (("C1", 0.01, "Drift is 0.01."), (TAG, 0.123, "Drift is 0.123."))
        ],
        "tables": [
            TableReport(column=TAG, encoding="vocabulary", rows=12_345, unknown_share=0.0321),
            TableReport(column="long_" * 30, encoding="hash", rows=1000),
        ],
        "training": TrainingResult(
            steps=59,
            history=history,
            zero_weights={TAG: (1, 4)},
            dynamic_tables={TAG: {"size": 5, "admitted": 7, "evicted": 2}},
        ),
        "evaluation": Evaluation(
            overall=comparison(),
            slices=[comparison(column=TAG, value=TAG), comparison(column="C9", value=None)],
            curves={"candidate": curves(0.35), "live": curves(0.4)},
            importance={"I1": 0.002, TAG: 0.0123, "C1": -0.0001},
        ),
        "gate": [
            Check(name="auc", passed=True, message="AUC is 0.7612; the lowest allowed is 0.55."),
            Check(name="auc", subject=f"{TAG}={TAG}", passed=True, message="AUC is 0.7612."),
        ],
        "config": {"name": "ads", "gate": {"confidence": 0.95, "slices": [TAG]}},
        "fingerprints": {"data": "d47a" * 16, "config": "c0f1" * 16},
    }
    return RunSummary(**fields | changes)


def releases():
    return [
        Release(
            version=version,
            created=STARTED - timedelta(days=3 - version),
            run_id=f"run-{version}",
            archive=str(version),
            metrics={"auc": 0.74 + version / 150, "log_loss": 0.5 - version / 200, "calibration": None},
            restores=1 if version == 2 else None,
            reason=TAG if version == 2 else None,
        )
        for version in (1, 2, 3)
    ]
