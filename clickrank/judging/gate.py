"""The gate's rules. Whatever cannot be shown to be good is held."""

from collections.abc import Iterator
from dataclasses import dataclass

from clickrank.config.retraining import GateConfig
from clickrank.judging.results import Check, Comparison, Estimate, Evaluation

# No reason makes a model fit to serve that gives no probabilities, or that nothing was measured on.
_NEVER_OVERRIDDEN = ("finite_scores", "both_classes")


@dataclass(frozen=True)
class Circumstances:
    """What the gate must know beside the figures."""

    live_version: int | None = None
    live_fault: str | None = None
    """Why the live model could not score the rows."""
    candidate_saw_rows: bool = False
    live_saw_rows: bool = False
    rolled_back: int | None = None


def is_gated(comparison: Comparison, config: GateConfig) -> bool:
    """Whether a slice is large enough to be judged."""
    rarer_class = min(comparison.clicks, comparison.rows - comparison.clicks)
    return comparison.rows >= config.slice_min_rows and rarer_class >= config.min_clicks


def judge(evaluation: Evaluation, facts: Circumstances, config: GateConfig) -> list[Check]:
    overall = evaluation.overall
    checks = [*_evidence(overall, config), *_fairness(overall, facts)]
    checks += _quality(overall, config, "")
    for piece in evaluation.slices:
        if is_gated(piece, config):
            checks += _quality(piece, config, f"{piece.column}={piece.value}")
    return checks


def blocking(checks: list[Check], override: str | None) -> list[Check]:
    """The failed checks that hold the model back."""
    return [c for c in checks if not c.passed and (not override or c.name in _NEVER_OVERRIDDEN)]


def _evidence(overall: Comparison, config: GateConfig) -> Iterator[Check]:
    broken, rows, clicks = overall.candidate.not_finite, overall.rows, overall.clicks
    message = f"{broken:,} of {rows:,} scores are NaN or no probability; none may be."
    yield Check(name="finite_scores", passed=not broken, value=broken, limit=0, message=message)
    measurable = 0 < clicks < rows and (bool(broken) or overall.candidate.auc is not None)
    message = f"The evaluation rows hold {clicks:,} clicks in {rows:,} rows; both classes must carry weight."
    yield Check(name="both_classes", passed=measurable, message=message)
    yield _at_least("min_rows", "Evaluation rows", rows, config.min_rows, "")
    yield _at_least(
        "min_clicks", "Rows of the rarer class", min(clicks, rows - clicks), config.min_clicks, ""
    )


def _fairness(overall: Comparison, facts: Circumstances) -> Iterator[Check]:
    yield _unseen("The candidate", facts.candidate_saw_rows)
    if facts.rolled_back:
        message = (
            f"The same data and settings made version {facts.rolled_back}, which was rolled back. "
            "Wait for new data, change the config, or give --override a reason."
        )
        yield Check(name="not_rolled_back", passed=False, message=message)
    if facts.live_version is None:
        return
    live = f"The live model (version {facts.live_version})"
    yield _unseen(live, facts.live_saw_rows)
    fault = facts.live_fault
    if not fault and (overall.live is None or overall.live.not_finite):
        fault = "its scores are not all probabilities"
    message = f"{live} cannot be compared: {fault}." if fault else f"{live} scored the same rows."
    yield Check(name="baseline", passed=not fault, message=message)


def _unseen(model: str, saw_rows: bool) -> Check:
    verb = "has trained on the evaluation rows, or on a later day" if saw_rows else "never saw these rows"
    return Check(name="unseen_rows", passed=not saw_rows, message=f"{model} {verb}.")


def _quality(piece: Comparison, config: GateConfig, subject: str) -> list[Check]:
    """A slice fails only on clear evidence: it has too few rows to prove the absence of harm."""
    auc, calibration = piece.candidate.auc, piece.candidate.calibration
    if auc is None or calibration is None:
        return []
    if subject:
        checks = [
            _at_least("min_auc", f"AUC is {_show(auc)}; its upper end", auc.high, config.min_auc, subject)
        ]
    else:
        checks = [_at_least("min_auc", "AUC", auc.value, config.min_auc, subject)]
    low, high = config.calibration
    checks.append(
        Check(
            name="calibration",
            subject=subject,
            passed=calibration.high >= low and calibration.low <= high,
            value=calibration.value,
            limit=low if calibration.value < 1 else high,
            message=f"{_lead(subject)}Predicted over observed clicks is {_show(calibration)}; "
            f"gate.calibration is {low:g} to {high:g}.",
        )
    )
    if piece.auc_change and piece.log_loss_change and piece.live and piece.live.log_loss:
        change, base = piece.auc_change, piece.live.log_loss.value
        drop = Estimate(value=-change.value, low=-change.high, high=-change.low)
        rise = Estimate(**{end: value / base for end, value in piece.log_loss_change.model_dump().items()})
        for name, text, harm in (
            ("auc_drop", f"AUC changes from the live model's by {_show(change)}", drop),
            ("log_loss_rise", f"Log loss changes from the live model's by a share of {_show(rise)}", rise),
        ):
            checks.append(_at_most(f"max_{name}", text, "surely", harm.low, config, subject))
            if not subject:
                checks.append(_at_most(f"max_possible_{name}", text, "possibly", harm.high, config, subject))
    return checks


def _at_least(key: str, what: str, value: float, limit: float, subject: str) -> Check:
    figure = f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
    message = f"{_lead(subject)}{what}: {figure}; gate.{key} is {limit:g}."
    return Check(name=key, subject=subject, passed=value >= limit, value=value, limit=limit, message=message)


def _at_most(key: str, text: str, how: str, value: float, config: GateConfig, subject: str) -> Check:
    limit = getattr(config, key)
    verdict = f"{how} worse by more than" if value > limit else "within"
    message = f"{_lead(subject)}{text}: {verdict} gate.{key}, {limit:g}."
    return Check(name=key, subject=subject, passed=value <= limit, value=value, limit=limit, message=message)


def _lead(subject: str) -> str:
    return f"Slice {subject}: " if subject else ""


def _show(estimate: Estimate) -> str:
    return f"{estimate.value:.4f} ({estimate.low:.4f} to {estimate.high:.4f})"
