"""Compares a period's figures with what is normal for this log, or with the limits that the user has set."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from clickrank.config.retraining import ChecksConfig
from clickrank.judging.figures import TURNS_OVER
from clickrank.judging.results import Check, Figures

SETTLED = 7
"""With this many periods behind it a norm is known well, and the narrower limits apply."""
DECIDING_AUC = 0.95
_SPREADS, _ERRORS = 5, 3


class _Rule(NamedTuple):
    key: str
    directions: tuple[int, ...]
    wide: float
    """The least change that counts while history is short. For an AUC that falls: a share of its lift."""
    narrow: float
    may_last: bool


_RULES = {
    "rows": _Rule("max_volume_ratio", (-1,), math.log(3), math.log(2.5), True),
    "click_rate": _Rule("max_click_rate_ratio", (-1, 1), math.log(1.5), math.log(1.3), True),
    "missing": _Rule("max_missing_change", (-1, 1), 0.25, 0.15, True),
    "unknown": _Rule("max_unknown_rise", (1,), 0.4, 0.25, True),
    "drift": _Rule("max_drift", (1,), 0.3, 0.2, True),
    "served": _Rule("max_auc_fall", (-1,), 0.5, 0.35, True),
    "best": _Rule("max_auc_fall", (-1,), 0.6, 0.6, False),
    "strength": _Rule("max_leak_rise", (1,), 0.15, 0.12, False),
    "missing_strength": _Rule("max_leak_rise", (1,), 0.08, 0.05, False),
    "doubled": _Rule("max_repeated_share", (1,), 0.3, 0.2, False),
    "repeated": _Rule("max_repeated_share", (1,), 0.3, 0.2, False),
}
_ZERO_IF_UNKNOWN = ("unknown", "drift", "doubled", "repeated")


@dataclass(frozen=True)
class Norm:
    """What a period is compared with."""

    recent: Sequence[Figures]
    """The trusted periods since the last lasting change."""
    alike: Sequence[Sequence[Figures]] = ()
    """Other sets that it may be like: the same hour, the same weekday, the time before that change."""
    volume_counts: bool = True
    """False for hours, which may be quiet, and for a period that the files cover only in part."""
    after_a_gap: bool = False
    """Whether ids have had longer than usual to turn over, and the live model to age."""
    repeated_from: str = ""

    def usual(self, name: str) -> float | None:
        values = [figures[name][0] for figures in self.recent if name in figures]
        return median(values) if values else None


class Finding(NamedTuple):
    check: Check
    may_last: bool
    """Whether it could become the new normal, if it failed."""
    like_before: bool
    """Whether it passed only by being like one of `Norm.alike`."""


def check_period(period: str, figures: Figures, norm: Norm, config: ChecksConfig) -> list[Finding]:
    findings = []
    for name in figures:
        kind, _, column = name.partition("/")
        rule = _RULES.get(kind)
        limit = getattr(config, rule.key) if rule else None
        if not rule or limit is None or (column in config.ignore and kind in ("unknown", "drift")):
            continue
        if limit == "auto" and not _applies(kind, column, figures, norm):
            continue
        histories = [norm.recent, *(norm.alike if limit == "auto" else ())]
        if tries := [
            found for history in histories for found in _compare(name, figures, history, norm, limit)
        ]:
            best = next((found for found in tries if found[0] <= found[1]), tries[0])
            check = _as_check(period, name, figures, norm, limit, *best)
            findings.append(Finding(check, rule.may_last and limit == "auto", best is not tries[0]))
    changed = any(not f.check.passed and f.may_last and f.check.subject != period for f in findings)
    strongest, error = figures.get("best", (0.5, 0))
    # A column that is lost or respelt takes its signal along, and may last. Labels with no signal may not.
    lasts = config.max_auc_fall == "auto" and (
        changed
        or (
            strongest - _ERRORS * error > 0.5
            and not any(not f.check.passed and not f.may_last for f in findings)
        )
    )
    return [f._replace(may_last=lasts) if f.check.name == "max_auc_fall" else f for f in findings]


def _applies(kind: str, column: str, figures: Figures, norm: Norm) -> bool:
    """Whether a learnt limit can say anything here."""
    best = norm.usual("best") or 0.5
    leaked = best >= DECIDING_AUC > figures.get("best", (1, 0))[0]
    if kind in ("served", "best"):  # An honest period is no fault after ones that held a leak.
        return not (leaked and figures["best"][0] > 0.55) and (norm.usual(kind) or 0.5) > 0.56
    if leaked and (norm.usual(f"strength/{column}") or 0) >= DECIDING_AUC:
        return False
    if kind == "strength":  # After periods with no signal at all, any signal would look like a leak.
        return figures[f"strength/{column}"][0] > (0.7 if best > 0.55 else 0.9)
    if kind in ("unknown", "drift") and figures.get(f"turnover/{column}", (0, 0))[0] > TURNS_OVER:
        if sum(f"{kind}/{column}" in earlier for earlier in norm.recent) >= 3 and not norm.after_a_gap:
            return True
        # How fast these ids turn over is not known, so only two cases are clear: few are new, or all are.
        unknown = figures[f"unknown/{column}"][0]
        return unknown < 0.2 or (unknown >= 0.99 and figures[f"turnover/{column}"][0] < 0.5)
    return kind != "rows" or norm.volume_counts


def _compare(
    name: str, figures: Figures, history: Sequence[Figures], norm: Norm, limit: float | str
) -> Iterator[tuple[float, float, float]]:
    """The change beyond noise, its limit and the usual value, if `history` has this figure."""
    kind, _, column = name.partition("/")
    rule, (value, error) = _RULES[kind], figures[name]
    known = [earlier[name] for earlier in history if name in earlier]
    if not known and not (kind in _ZERO_IF_UNKNOWN and history is norm.recent):
        return
    usual = median(past for past, _ in known) if known else 0.0
    noise = _ERRORS * math.sqrt(error**2 + (median(e for _, e in known) ** 2 / len(known) if known else 0))
    if kind == "missing" and value == 1 and (1 - usual) * math.exp(figures["rows"][0]) >= 50:
        yield 1.0, 0.25 if isinstance(limit, str) else limit, usual  # It has lost all that it had.
    elif isinstance(limit, str):
        floor = rule.narrow if len(known) >= SETTLED else rule.wide
        # Another set may span a lasting change, and that step is no spread.
        spread = min(_spread(name, history), _spread(name, norm.recent))
        allowed = max(floor, _SPREADS * spread - noise)
        if rule.key == "max_auc_fall":
            # A weak signal leaves little room to fall, so the noise is not added to the share of the lift.
            lost = (usual - 0.5) * (max(floor, 0.7) if norm.after_a_gap else floor)
            allowed = max(lost, _SPREADS * spread, 1.4 * noise) - noise
        yield max(max(way * (value - usual) for way in rule.directions) - noise, 0), allowed, usual
    elif kind in ("rows", "click_rate"):
        yield max(abs(value - usual) - noise, 0), math.log(limit), usual
    elif kind in _ZERO_IF_UNKNOWN:
        base = usual if known else figures.get(f"turnover/{column}", (0, 0))[0]
        yield value - base * (kind == "unknown"), limit, base
    else:
        yield max(max(way * (value - usual) for way in rule.directions) - noise, 0), limit, usual


def _spread(name: str, history: Sequence[Figures]) -> float:
    """A standard deviation that a few odd periods do not move. Fewer than three have none."""
    values = [figures[name][0] for figures in history if name in figures]
    if len(values) < 3:
        return 0
    middle = median(values)
    return 1.48 * median(abs(value - middle) for value in values)


def _as_check(
    period: str,
    name: str,
    figures: Figures,
    norm: Norm,
    setting: float | str,
    change: float,
    limit: float,
    usual: float,
) -> Check:
    kind, _, column = name.partition("/")
    value, key = figures[name][0], _RULES[kind].key
    if kind in ("rows", "click_rate"):
        value, usual, change, limit = map(math.exp, (value, usual, change, limit))
    now, beyond = "it is empty," if value == 1 else f"{value:.1%} missing", f"of {change:.3f} beyond noise"
    aucs = f"{value:.3f} against {usual:.3f}"
    text = {
        "rows": f"{value:,.0f} rows against {usual:,.0f}, a factor of {change:.2f}",
        "click_rate": f"click rate {value:.3%} against {usual:.3%}, a factor of {change:.2f} beyond noise",
        "missing": f"{now} against {usual:.1%} missing, a change of {change:.3f}",
        "unknown": f"{value:.1%} of its tokens are unknown against {usual:.1%}, a rise of {change:.3f}",
        "drift": f"its values drifted by {value:.3f}",
        "served": f"the live model's AUC on it is {aucs}, a fall {beyond}",
        "best": f"the strongest column alone has AUC {aucs}, a fall {beyond}",
        "strength": f"alone it has AUC {aucs}, a rise {beyond}",
        "missing_strength": f"whether it is missing gives AUC {aucs}, a rise {beyond}",
        "doubled": f"{value:.0%} of its rows are there twice",
        "repeated": f"it repeats {norm.repeated_from}: their rows overlap by {value:.0%}",
    }[kind]
    hint = {
        "max_auc_fall": " Its labels or columns may be mixed up.",
        "max_leak_rise": " The label may leak into it.",
    }
    source = f"checks.{key} is {limit:g}" if setting != "auto" else f"the learnt checks.{key} is {limit:.3g}"
    subject, passed = f"{period}, column {column}" if column else period, change <= limit
    message = f"{subject}: {text}; {source}.{'' if passed else hint.get(key, '')}"
    return Check(name=key, subject=subject, passed=passed, value=change, limit=limit, message=message)
