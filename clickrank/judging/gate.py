"""The gate's rules. Whatever cannot be shown to be good is held."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from clickrank.config.retraining import GateConfig
from clickrank.judging.leaks import Signature, deciding_auc
from clickrank.judging.limits import at_least, at_most, lead, show
from clickrank.judging.metrics.comparison import is_gated
from clickrank.judging.results import Check, Comparison, Estimate, Evaluation

# No reason makes a model fit to serve that gives no probabilities, or that nothing was measured on.
_NEVER_OVERRIDDEN = ("finite_scores", "both_classes")
ROUTINE = 1.7
"""Widens an interval of 95% to 99.9%. A routine update is tested each period, so noise has many chances."""
_CHANGED_RECIPE = 1.3
"""Widens it to 99%, where any harm at all holds the model."""
_BEYOND_CHANCE = 3 / 1.96
"""Widens it to three standard errors."""
_SUDDEN_GAIN = {True: 0.07, False: 0.15}
"""Of AUC over the baseline's at its own gate, by whether the update is routine."""
_SAME_CLICK_RATE = 1.25
_EXPLAINED = 0.1
"""A model whose normalized entropy is below this explains nearly all of the label."""


@dataclass(frozen=True)
class Circumstances:
    """What the gate must know beside the figures."""

    live_version: int | None = None
    live_fault: str | None = None
    """Why the live model could not score the rows."""
    candidate_saw_rows: bool = False
    live_saw_rows: bool = False
    rolled_back: int | None = None
    routine: bool = False
    """Whether the candidate continues an earlier release with the live model's settings."""
    live_auc: float | None = None
    """At the live model's own gate."""
    served_auc: float | None = None
    """The lower end of the AUC with which recent releases have served, pooled over their periods."""
    column_aucs: Mapping[str, float] = field(default_factory=dict)
    """Of each input column alone."""
    signatures: Sequence[Signature] = ()
    """Of a leak, in a log without periods. The data checks look for them in each period."""
    allowed_column: str | None = None
    """One whose signature a person has overridden before."""
    changed_recipe: bool = False
    """Whether the live model is known to have had other settings."""


def judge(evaluation: Evaluation, facts: Circumstances, config: GateConfig) -> list[Check]:
    overall, holdout, reserve = evaluation.overall, evaluation.holdout, evaluation.reserve
    checks = [*_evidence(overall, config), *_fairness(overall, facts), *_proof(overall, facts, config)]
    # The reserve is nearer in time to the live model's last rows, so small harm is looked for in the holdout.
    newest = (
        holdout
        if holdout and reserve and facts.routine and is_gated(holdout.rows, holdout.clicks, config)
        else overall
    )
    width = ROUTINE if facts.routine else 1
    checks += [*_calibration(newest, config, "", width), *_harm(newest, config, "", width)]
    if facts.changed_recipe:
        checks += _worse_recipe(overall, config)
    if holdout and reserve:
        checks += _on_the_reserve(holdout, reserve, config)
    if evaluation.without_live:
        checks += _without_live(evaluation.without_live, config, facts.routine)
    if evaluation.as_served:
        checks += _as_served(evaluation.as_served, evaluation.tokens, config)
    for piece in evaluation.slices:
        if is_gated(piece.rows, piece.clicks, config):
            checks += on_clear_evidence(piece, config, f"{piece.column}={piece.value}")
    return [*checks, *leak(evaluation, facts, config)]


def on_clear_evidence(
    piece: Comparison, config: GateConfig, subject: str, width: float = 1
) -> Iterator[Check]:
    """The rules for a slice or a further label, which may have too few rows to prove the absence of harm."""
    if auc := piece.candidate.auc:
        yield at_least("min_auc", f"AUC is {show(auc)}; its upper end", auc.high, config.min_auc, subject)
    yield from (*_calibration(piece, config, subject, width), *_harm(piece, config, subject, width))


def blocking(checks: list[Check], override: str | None) -> list[Check]:
    """The failed checks that hold the model back."""
    return [c for c in checks if not c.passed and (not override or c.name in _NEVER_OVERRIDDEN)]


def reasons(failed: list[Check]) -> list[str]:
    """Their messages, and the way round them if there is one."""
    can_be_lifted = failed and not any(check.name in _NEVER_OVERRIDDEN for check in failed)
    way_round = "To release it anyway, run again with --override REASON."
    return [check.message for check in failed] + [way_round] * bool(can_be_lifted)


def _evidence(overall: Comparison, config: GateConfig) -> Iterator[Check]:
    broken, rows, clicks = overall.candidate.not_finite, overall.rows, overall.clicks
    message = f"{broken:,} of {rows:,} scores are NaN or outside 0 to 1."
    yield Check(name="finite_scores", passed=not broken, value=broken, limit=0, message=message)
    measurable = 0 < clicks < rows and (bool(broken) or overall.candidate.auc is not None)
    message = f"The evaluation rows hold {clicks:,} clicks in {rows:,} rows; AUC needs both classes."
    yield Check(name="both_classes", passed=measurable, message=message, undecided=not 0 < clicks < rows)
    yield at_least("min_rows", "Evaluation rows", rows, config.min_rows, "", undecided=True)
    yield at_least(
        "min_clicks",
        "Rows of the rarer class",
        min(clicks, rows - clicks),
        config.min_clicks,
        "",
        undecided=True,
    )


def _fairness(overall: Comparison, facts: Circumstances) -> Iterator[Check]:
    yield _unseen("The candidate", facts.candidate_saw_rows)
    if facts.rolled_back:
        message = (
            f"The same data and settings made version {facts.rolled_back}, which was rolled back. "
            "Wait for new data, or change the config."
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


def _proof(overall: Comparison, facts: Circumstances, config: GateConfig) -> Iterator[Check]:
    """What the safe end of each interval must show."""
    auc, calibration = overall.candidate.auc, overall.candidate.calibration
    if auc is None or calibration is None:
        return
    yield _floor(auc, overall.auc_change, facts, config)
    factor, limit = max(calibration.high, 1 / max(calibration.low, 1e-9)), config.max_possible_miscalibration
    yield Check(
        name="max_possible_miscalibration",
        passed=factor <= limit,
        value=factor,
        limit=limit,
        message=f"Predicted over observed clicks is {show(calibration)}, so it may be off by a factor of "
        f"{factor:.2f}; gate.max_possible_miscalibration is {limit:g}.",
        undecided=calibration.low < limit and calibration.high > 1 / limit,
    )
    for name, text, harm in _harms(overall):
        yield at_most(f"max_possible_{name}", text, harm, harm.high, config, "")


def _floor(auc: Estimate, change: Estimate | None, facts: Circumstances, config: GateConfig) -> Check:
    what, low = "its lower end", auc.low
    if facts.served_auc and change and facts.served_auc + change.low > low:
        what, low = "with the served figures, at least", facts.served_auc + change.low
    # A floor up to the default only keeps noise out, so a weak signal need only be proved better than chance.
    beats_chance = auc.value - _BEYOND_CHANCE * (auc.value - auc.low) > 0.5
    if low < config.min_auc <= min(GateConfig().min_auc, auc.value) and beats_chance:
        what, low = "it is significantly better than chance, and its estimate counts", auc.value
    undecided = auc.high >= config.min_auc
    return at_least("min_auc", f"AUC is {show(auc)}; {what}", low, config.min_auc, "", undecided)


def _calibration(piece: Comparison, config: GateConfig, subject: str, width: float = 1) -> Iterator[Check]:
    if found := piece.candidate.calibration:
        low, high = config.calibration
        factor = (found.high / found.value) ** width if found.value else 1
        yield Check(
            name="calibration",
            subject=subject,
            passed=found.value * factor >= low and found.value / factor <= high,
            value=found.value,
            limit=low if found.value < 1 else high,
            message=f"{lead(subject)}Predicted over observed clicks is {show(found)}; "
            f"gate.calibration is {low:g} to {high:g}.",
        )


def _harms(piece: Comparison) -> Iterator[tuple[str, str, Estimate]]:
    """How much worse the candidate is: the end of the limits' keys, words, and the figure."""
    if piece.auc_change and piece.log_loss_change and piece.live and piece.live.log_loss:
        change, base = piece.auc_change, piece.live.log_loss.value
        drop = Estimate(value=-change.value, low=-change.high, high=-change.low)
        rise = Estimate(**{end: value / base for end, value in piece.log_loss_change.model_dump().items()})
        yield "auc_drop", f"AUC changes from the live model's by {show(change)}", drop
        yield "log_loss_rise", f"Log loss changes from the live model's by a share of {show(rise)}", rise


def _harm(piece: Comparison, config: GateConfig, subject: str, width: float = 1) -> Iterator[Check]:
    for name, text, harm in _harms(piece):
        yield at_most(
            f"max_{name}", text, harm, harm.value - width * (harm.value - harm.low), config, subject
        )


def _worse_recipe(overall: Comparison, config: GateConfig) -> Iterator[Check]:
    """The default limits spare a routine update. A change may lose only what a raised limit allows."""
    for name, text, harm in _harms(overall):
        key, least = f"max_{name}", harm.value - _CHANGED_RECIPE * (harm.value - harm.low)
        if 0 < least <= getattr(config, key) <= getattr(GateConfig(), key):
            message = f"{text}: the changed config is significantly worse. Try `clickrank experiment`."
            yield Check(name="worse_recipe", passed=False, value=least, limit=0, message=message)


def _on_the_reserve(holdout: Comparison, reserve: Comparison, config: GateConfig) -> Iterator[Check]:
    """A model that has learnt a fault of the newest period wins on that period's holdout, and loses here."""
    same_rate = not _rate_difference(holdout, reserve)
    for name, text, harm in _harms(reserve):
        if (
            name == "auc_drop" or same_rate
        ):  # Otherwise a model that follows the click rate would lose for it.
            yield at_most(f"max_possible_{name}", text, harm, harm.low, config, "reserve")


def _sound(piece: Comparison, config: GateConfig, subject: str) -> Iterator[Check]:
    """The least that every way of serving the model must show."""
    broken = piece.candidate.not_finite
    message = f"{lead(subject)}{broken:,} of {piece.rows:,} scores are NaN or outside 0 to 1."
    yield Check(
        name="finite_scores", subject=subject, passed=not broken, value=broken, limit=0, message=message
    )
    if (auc := piece.candidate.auc) and is_gated(piece.rows, piece.clicks, config):
        yield at_least("min_auc", f"AUC is {show(auc)}; its upper end", auc.high, config.min_auc, subject)


def _without_live(piece: Comparison, config: GateConfig, routine: bool) -> Iterator[Check]:
    """Turning live counts on may cost a little in this mode, which was the live model's only one."""
    subject = "without live counts"
    yield from (*_sound(piece, config, subject), *_calibration(piece, config, subject, ROUTINE))
    if routine and is_gated(piece.rows, piece.clicks, config):
        yield from _harm(piece, config, subject, ROUTINE)
    for name, text, harm in () if routine else _harms(piece):
        yield at_most(f"max_possible_{name}", text, harm, harm.low, config, subject)


def _as_served(piece: Comparison, by_novelty: list[Comparison], config: GateConfig) -> Iterator[Check]:
    yield from _sound(piece, config, subject := "as served")
    # The export's counters have gone on past these rows, so the band is twice as wide as in their own time.
    # Their ids have aged too. Where new ids are clicked more, or less, that rightly moves the scores one way.
    low, high = (end**2 for end in config.calibration)
    known = {ids.column: ids for ids in by_novelty if ids.value == "known"}
    for new in (ids for ids in by_novelty if ids.value == "new" and ids.column in known):
        lift = _rate_difference(new, known[new.column])
        low, high = (0 if lift > 0 else low), (math.inf if lift < 0 else high)
    yield from _calibration(piece, config.model_copy(update={"calibration": (low, high)}), subject, ROUTINE)


def _rate_difference(first: Comparison, second: Comparison) -> float:
    """The log of the ratio of their click rates, or 0 unless it is large and beyond noise."""
    ratio = math.log((first.clicks + 0.5) / first.rows * second.rows / (second.clicks + 0.5))
    noise = 2 * math.sqrt(1 / (first.clicks + 1) + 1 / (second.clicks + 1))
    return ratio if abs(ratio) >= math.log(_SAME_CLICK_RATE) + noise else 0


def leak(evaluation: Evaluation, facts: Circumstances, config: GateConfig) -> Iterator[Check]:
    """A failed check's subject is the column."""
    overall, without, limit = evaluation.overall, evaluation.auc_without, config.max_column_auc
    if limit is None or not (auc := overall.candidate.auc) or not facts.column_aucs:
        return
    remedy = "If it is not known at serving time, give it the kind `ignore`. "
    remedy += "If it is, set gate.max_column_auc to null."
    for signature in facts.signatures:
        allowed = facts.allowed_column in signature.columns
        subject = str(facts.allowed_column) if allowed else signature.columns[-1]
        message = f"Column {signature.subject}: {signature.evidence}. "
        message += "That was allowed before." if allowed else remedy
        yield Check(
            name="max_column_auc", subject=subject, passed=allowed, value=signature.share, message=message
        )
    name, alone = max(facts.column_aucs.items(), key=lambda item: item[1])
    passed = min(alone, auc.value) < deciding_auc(limit, overall.clicks / overall.rows)
    if (
        passed
        and (entropy := overall.candidate.normalized_entropy)
        and entropy.high < _EXPLAINED
        and len(without) > 1
    ):
        leaned_on = min((column for column in without if column), key=lambda column: without[column])
        message = f"The model explains {1 - entropy.value:.0%} of the label's entropy, "
        message += f"and depends most on the column {leaned_on}. {remedy}"
        yield Check(
            name="max_column_auc",
            subject=leaned_on,
            passed=False,
            value=entropy.value,
            limit=_EXPLAINED,
            message=message,
        )
    message = f"The strongest column, {name}, has AUC {alone:.4f} alone; gate.max_column_auc is {limit:g}."
    message += "" if passed else f" That looks like a label leak. {remedy}"
    yield Check(
        name="max_column_auc",
        subject="" if passed else name,
        passed=passed,
        value=alone,
        limit=limit,
        message=message,
    )
    if not (passed and facts.live_auc and overall.auc_change and len(without) > 1):
        return
    gain, sudden = auc.value - facts.live_auc, _SUDDEN_GAIN[facts.routine]
    name = min((column for column in without if column), key=lambda column: without[column])
    if (
        2 * auc.low - auc.value - facts.live_auc > sudden
        and overall.auc_change.low > sudden / 2
        and without[""] - without[name] > gain
    ):
        message = f"AUC jumps from {facts.live_auc:.4f} to {auc.value:.4f}, and all of the gain "
        message += f"comes from the column {name}. {remedy}"
        yield Check(
            name="max_column_auc", subject=name, passed=False, value=gain, limit=sudden, message=message
        )
