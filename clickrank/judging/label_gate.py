"""The gate's rules for the labels after the first, and for the figures that it reads only when asked to."""

from collections.abc import Iterator

from clickrank.config.retraining import BOUNDS, DROPS, GateConfig
from clickrank.judging import gate
from clickrank.judging.limits import show
from clickrank.judging.metrics.comparison import is_gated
from clickrank.judging.results import FIGURE_NAMES, Check, Comparison, Evaluation
from clickrank.schema.columns import Column
from clickrank.schema.task import Task


def judge_labels(
    evaluation: Evaluation, facts: gate.Circumstances, task: Task, config: GateConfig
) -> list[Check]:
    """Every check of every label, the first label's first."""
    own = config.for_label(task.label.name, first=True)
    checks = [*gate.judge(evaluation, facts, own), *_when_asked(evaluation.overall, own, _width(facts))]
    for label in task.further:
        found, own = evaluation.labels[label.name], config.for_label(label.name, first=False)
        gated = _figures(label, found, facts, own) if label.name not in config.report_only else ()
        checks += (_of_label(check, label.name) for check in (_finite(found), *gated))
    return checks


def _width(facts: gate.Circumstances) -> float:
    return gate.ROUTINE if facts.routine else 1


def _of_label(check: Check, name: str) -> Check:
    message = f"Label {name}: {check.message}"
    if not check.passed and check.name != "finite_scores":
        message += f" Its own limits go in gate.labels.{name}, and gate.report_only lifts them all."
    return check.model_copy(update={"label": name, "message": message})


def _finite(found: Evaluation) -> Check:
    pieces = found.overall, found.as_served, found.without_live
    broken = max(piece.candidate.not_finite for piece in pieces if piece)
    message = f"{broken:,} of its predictions are NaN or out of range; none may be."
    return Check(name="finite_scores", passed=not broken, value=broken, limit=0, message=message)


def _figures(
    label: Column, found: Evaluation, facts: gate.Circumstances, config: GateConfig
) -> Iterator[Check]:
    """A label may be far rarer than the first, so it fails only on clear evidence."""
    overall = found.overall
    rarer = overall.clicks if label.numeric else min(overall.clicks, overall.rows - overall.clicks)
    if overall.rows < config.min_rows or rarer < config.min_clicks:
        message = (
            f"{overall.rows:,} rows have it, and {overall.clicks:,} of them are not 0: too few to judge it."
        )
        yield Check(name="min_clicks", passed=True, value=rarer, limit=config.min_clicks, message=message)
        return
    # Each label is one more chance for noise to hold a good model, so the intervals are always the wide ones.
    yield from gate.on_clear_evidence(overall, config, "", gate.ROUTINE)
    yield from _when_asked(overall, config, _width(facts))
    if label.numeric:
        yield from _of_a_number(overall, config)
    yield from gate.leak(found, gate.Circumstances(column_aucs=found.column_aucs), config)
    for piece in found.slices:
        if is_gated(piece.rows, piece.clicks, config) or (
            label.numeric and piece.clicks >= config.slice_min_rows
        ):
            yield from gate.on_clear_evidence(piece, config, f"{piece.column}={piece.value}")


def _of_a_number(piece: Comparison, config: GateConfig) -> Iterator[Check]:
    yield from _bound(piece, "min_r2", config.min_r2)
    if (change := piece.change("rmse")) and piece.live and (base := piece.live.rmse) and base.value:
        rise, limit = (
            (change.value - gate.ROUTINE * (change.value - change.low)) / base.value,
            config.max_rmse_rise,
        )
        message = f"RMSE changes from the live model's {base.value:.4f} by {show(change)}; "
        message += f"gate.max_rmse_rise is a share of {limit:g}."
        yield Check(name="max_rmse_rise", passed=rise <= limit, value=rise, limit=limit, message=message)


def _when_asked(piece: Comparison, config: GateConfig, width: float) -> Iterator[Check]:
    for key in BOUNDS:
        if (limit := getattr(config, key)) is not None:
            yield from _bound(piece, key, limit, required=True)
    for key in DROPS:
        figure, limit = key.removeprefix("max_").removesuffix("_drop"), getattr(config, key)
        if limit is not None and (change := piece.change(figure)):
            drop = -change.value - width * (change.high - change.value)
            message = f"{FIGURE_NAMES[figure]} changes from the live model's by {show(change)}; "
            message += f"gate.{key} is {limit:g}."
            yield Check(name=key, passed=drop <= limit, value=drop, limit=limit, message=message)


def _bound(piece: Comparison, key: str, limit: float, *, required: bool = False) -> Iterator[Check]:
    """`key` is `min_FIGURE` or `max_FIGURE`. A `required` figure that these rows do not define fails."""
    side, _, figure = key.partition("_")
    if found := getattr(piece.candidate, figure):
        value, passed = (
            (found.high, found.high >= limit) if side == "min" else (found.low, found.low <= limit)
        )
        message = f"{FIGURE_NAMES[figure]} is {show(found)}; gate.{key} is {limit:g}."
        yield Check(name=key, passed=passed, value=value, limit=limit, message=message)
    elif required:
        message = f"{FIGURE_NAMES[figure]} cannot be computed on these rows, and gate.{key} is {limit:g}."
        yield Check(name=key, passed=False, limit=limit, message=message, undecided=True)
