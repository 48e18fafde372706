"""The six invariants of docs/unattended.md, judged by the generator's truth alone."""

import math

from tests.simulation.mishaps import FAULTS, MAY_LAST, SPOIL_ROWS

LOG_LOSS_RISE, AUC_DROP, MISCALIBRATION = 0.05, 0.03, 1.5
ENOUGH_DAILY_CLICKS = 200
"""With fewer, a run may have too little evidence to release."""
_LASTING_HOURS = 48


def violations(story, moments, twins):
    """`twins` are the moments of the same world without its mishaps. A violation begins with its number."""
    checks = (_not_worse, _no_false_signal, _not_stuck, _words_hold, _normal_by_lasting, _served_as_judged)
    twin_at = {twin.period: twin for twin in twins}
    return [
        f"{text} (period {moment.period})"
        for at, moment in enumerate(moments)
        for check in checks
        for text in check(story, moment, moments[:at], twin_at.get(moment.period))
    ]


def clean_runs(story, twins):
    """For invariant 3: the runs of a world without mishaps that have enough to go on, and no real change."""
    world, change = story.world, story.world.changes_at
    if world.daily_clicks < ENOUGH_DAILY_CLICKS:
        return []
    return [twin for twin in twins if change is None or not 0 <= twin.period - change <= _periods(story, 72)]


def can_be_judged(story, moment):
    """Whether a release has learnt the newest period, from logs that show their faults."""
    return moment.release.eval_day == story.world.name(moment.period) and not _no_log_can_tell(story, moment)


def _periods(story, hours):
    return math.ceil(hours / story.world.hours)


def _learnt(story, release):
    names = {item.day for item in release.trained_on}
    return [period for period in range(story.periods) if story.world.name(period) in names]


def _no_log_can_tell(story, moment):
    """Whether the model may have learnt spoilt rows that nothing in the logs shows to be spoilt.

    Those are most of a short history, or a change that has lasted and has a live label. It is then forgotten
    over one window.
    """
    spoilt = [period for period in range(moment.period + 1) if story.at(period, SPOIL_ROWS)]
    window, lasting = _periods(story, 24 * 7), _periods(story, _LASTING_HOURS)
    if 2 * sum(period <= story.first_run for period in spoilt) >= story.first_run + 1:
        return moment.period <= story.first_run + 2 * window
    for end in range(max(moment.period - window, lasting), moment.period + 1):
        if sum(bool(story.at(period, MAY_LAST)) for period in range(end - lasting, end + 1)) > max(
            0.7 * lasting, 2
        ):
            return True
    return False


def _not_worse(story, moment, earlier, twin):
    if not moment.release:
        return
    if len({item.day for item in moment.release.trained_on}) < len(moment.release.trained_on):
        yield "1: a period was learnt twice"
    if (newest := moment.release.eval_day) > story.world.name(moment.period):
        yield f"1: the release is dated {newest}, which is still to come"
    for period in _learnt(story, moment.release):
        is_copy = story.at(period, ["repeated"]) and not story.at(period, SPOIL_ROWS)
        is_copy = is_copy and not story.at(period - 1, [*SPOIL_ROWS, "repeated", "growing"])
        if is_copy and period - 1 in _learnt(story, moment.release):
            yield f"1: the rows of period {period - 1} were learnt twice"
    if not can_be_judged(story, moment):
        return
    others = {"the one before": moment.before}
    if twin and story.world.daily_clicks >= ENOUGH_DAILY_CLICKS and len(moment.release.trained_on) > 2:
        others["the one without the mishaps"] = twin.quality
    for name, other in others.items():
        if other and (rise := moment.quality.log_loss / other.log_loss - 1) > LOG_LOSS_RISE:
            yield f"1: log loss is {rise:.1%} above that of {name}"
    if moment.before and (drop := moment.before.auc - moment.quality.auc) > AUC_DROP:
        yield f"1: AUC is {drop:.3f} below that of the one before"


def _no_false_signal(story, moment, earlier, twin):
    """One such period costs less than the tolerances, but the costs would add up from release to release."""
    if not moment.release or not any(one.release for one in earlier) or _no_log_can_tell(story, moment):
        return
    for period in _learnt(story, moment.release):
        mishaps = [mishap for mishap in story.mishaps if mishap.size_at(period)]
        if period <= story.first_run or len(mishaps) != 1 or story.world.period(period).truth.sum() < 300:
            continue
        kind, size = mishaps[0].kind, mishaps[0].size_at(period)
        if kind == "shuffled labels" or (kind in ("leak in a value", "leak in a pair") and size >= 0.2):
            yield f"1: period {period} was learnt, with {kind}"


def _not_stuck(story, moment, earlier, twin):
    grace = max(3, _periods(story, 12)) + 1
    recent = [*earlier[-grace:], moment]
    if len(recent) > grace and not any(one.release for one in recent) and not moment.alerts:
        yield f"2: no release for {grace + 1} periods, and no alert"
    calm = max(3, _periods(story, 6))
    quiet = range(moment.period - calm - 3, moment.period + 1)
    is_over = not any(mishap.size_at(period) for mishap in story.mishaps for period in quiet)
    is_clean = twin and clean_runs(story, [twin]) and twin.release
    is_stuck = len(earlier) >= calm and not any(one.release for one in recent[-calm:])
    if is_over and is_clean and is_stuck and not _no_log_can_tell(story, moment):
        yield f"2: releases have not resumed: {moment.status}: {moment.reasons[:1]}"
    if moment.status == "failed" and not story.at(moment.period, ["cut off", *FAULTS]):
        yield f"2: the run failed: {moment.reasons[:1]}"


def _words_hold(story, moment, earlier, twin):
    if moment.release and (learnt := moment.banned & {item.day for item in moment.release.trained_on}):
        yield f"4: {min(learnt)} was learnt against a person's word"
    recent = [
        m
        for m in story.mishaps
        if m.start >= moment.period - _periods(story, 24 * 8) and m.start <= moment.period
    ]
    harmless = all(mishap.kind in ("renamed", "recompressed", "growing") for mishap in recent)
    if recent and harmless and moment.release and moment.before and not moment.warm_start:
        yield "4: the same rows in other files cost the warm start"


def _normal_by_lasting(story, moment, earlier, twin):
    world, lasting = story.world, _periods(story, _LASTING_HOURS)
    if _no_log_can_tell(story, moment):
        return

    def is_plain(period):
        """Whether so many of the period's clicks are lost that no one could miss it."""
        lost = max(
            (
                m.size_at(period) if m.kind == "lost clicks" else 1
                for m in story.at(period, ("lost clicks", "dead label"))
            ),
            default=0,
        )
        alone = all(
            m.kind in ("lost clicks", "dead label", "renamed") for m in story.mishaps if m.size_at(period)
        )
        return alone and lost >= 0.55 and world.period(period).truth.sum() >= 100 and period > story.first_run

    # A lasting change of the world may hide a loss, or the return to what was normal before it.
    if world.changes_at is None and any(one.release for one in earlier):
        if is_plain(moment.period) and not moment.alerts:
            yield "5: most clicks are lost, and there is no alert"
        for period in filter(is_plain, _learnt(story, moment.release)) if moment.release else ():
            yield f"5: period {period} was learnt, though it has lost most of its clicks"
    since = [
        one for one in [*earlier, moment] if world.changes_at is not None and one.period >= world.changes_at
    ]
    is_due = not story.mishaps and len(since) == lasting + 3 and world.daily_clicks >= ENOUGH_DAILY_CLICKS
    if is_due and not any(one.release for one in since[-3:]):
        yield f"5: a lasting change has not become normal: {moment.reasons[:1]}"


def _served_as_judged(story, moment, earlier, twin):
    if not moment.is_whole:
        yield "6: the serving folder holds other bytes than were released"
    change = story.world.changes_at
    is_changing = change is not None and -1 <= moment.period - change <= _periods(story, 24 * 7)
    if moment.release and story.world.daily_clicks >= ENOUGH_DAILY_CLICKS and not is_changing:
        ratios = {"clicks": moment.quality.calibration}
        if len(moment.release.trained_on) > story.world.purchase_delay + 2:
            ratios["purchases"] = moment.quality.purchase_calibration
        for name, ratio in ratios.items():
            if not 1 / MISCALIBRATION <= ratio <= MISCALIBRATION and not _no_log_can_tell(story, moment):
                yield f"6: the release predicts {ratio:.2f} times the true {name}"
