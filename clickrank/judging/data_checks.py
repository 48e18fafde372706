"""Compares a period's figures with what is normal for this log, or with the limits that the user has set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

from clickrank.config.retraining import ChecksConfig
from clickrank.judging.figures import TURNS_OVER
from clickrank.judging.results import Check, Figures

SETTLED = 7
"""With this many periods behind it a norm is known well, and the narrower limits apply."""
DECIDING_AUC = 0.95
_SPREADS, _ERRORS = 5, 3
_DEAD = math.log(8)
"""A label whose rate has fallen by this factor has gone dead, and never becomes normal by itself."""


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
Likeness = Literal["recent", "season", "before"]


class Season(NamedTuple):
    """What the trusted periods say of a daily or weekly rhythm."""

    same: Sequence[Figures]
    """The last ones at the same time of day or week as the period that is judged."""
    pairs: Sequence[tuple[Figures, Figures]]
    """All that lie one day or week apart, which show how far the rhythm repeats."""


@dataclass(frozen=True)
class Norm:
    """What a period is compared with. It is normal in a figure if it is like any of the three."""

    recent: Sequence[Figures]
    """The trusted periods since the last lasting change."""
    seasons: Sequence[Season] = ()
    before: Sequence[Figures] = ()
    """The trusted periods before that change, to which the traffic may return."""
    odd: Sequence[Figures] = ()
    """The periods since the last trusted one. A figure nearer to theirs than to the norm is still odd."""
    volume_counts: bool = True
    """False for a period that the files cover only in part, and for an hour of the day not seen before."""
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
    like: Likeness = "recent"
    """What it passed by being like."""


class _Compared(NamedTuple):
    change: float
    limit: float
    usual: float
    like: Likeness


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
        if (
            found := _with_normal(name, figures, norm)
            if limit == "auto"
            else _with_limit(name, figures, norm, limit)
        ):
            is_dead = kind == "click_rate" and _is_dead(*figures[name], found.usual)
            check = _as_check(period, name, figures, norm, limit, found)
            findings.append(Finding(check, rule.may_last and limit == "auto" and not is_dead, found.like))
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


def _with_normal(name: str, figures: Figures, norm: Norm) -> _Compared | None:
    """Compares with the first part of the norm that the figure is like, or else with the recent periods."""
    kind, (value, _) = name.partition("/")[0], figures[name]
    references: list[tuple[Likeness, Sequence[Figures]]] = [("recent", norm.recent)]
    references += [("season", season.same) for season in norm.seasons]
    rule, tries, most_known = _RULES[kind], [], 0
    for like, history in [*references, ("before", norm.before)]:
        if not (found := _usual(name, figures, history, kind in _ZERO_IF_UNKNOWN and like == "recent")):
            continue
        (usual, noise, known), change = found, max(way * (value - found[0]) for way in rule.directions)
        floor = rule.narrow if (most_known := max(most_known, known)) >= SETTLED else rule.wide
        if kind == "rows":
            noise = (
                2 * _ERRORS * math.exp(-usual / 2)
            )  # Rows come in requests, so a Poisson count's is too small.
        if rule.key == "max_auc_fall":  # A weak signal leaves little room to fall.
            limit = max((usual - 0.5) * (max(floor, 0.7) if norm.after_a_gap else floor), 1.4 * noise)
        else:
            limit = math.hypot(floor, noise)
        if _is_emptied(name, figures, usual):
            change, limit = 1.0, rule.wide
        elif change > limit:
            limit = max(limit, _SPREADS * _spread(name, norm))
        if (odd := _usual(name, figures, norm.odd, False)) and (gap := abs(odd[0] - usual)) > limit:
            limit = min(limit, gap / 2) if (odd[0] - usual) * (value - usual) > 0 else limit
        tries.append(_Compared(max(change, 0), limit, usual, like))
        if change <= limit:
            return tries[-1]
    return next(iter(tries), None)


def _with_limit(name: str, figures: Figures, norm: Norm, limit: float) -> _Compared | None:
    """The comparison with the recent periods, by a limit that the user has set, and beyond noise."""
    (kind, _, column), value = name.partition("/"), figures[name][0]
    if not (found := _usual(name, figures, norm.recent, kind in _ZERO_IF_UNKNOWN)):
        return None
    usual, noise, known = found
    if _is_emptied(name, figures, usual):
        return _Compared(1.0, limit, usual, "recent")
    if kind in ("rows", "click_rate"):
        return _Compared(max(abs(value - usual) - noise, 0), math.log(limit), usual, "recent")
    if kind in _ZERO_IF_UNKNOWN:
        base = usual if known else figures.get(f"turnover/{column}", (0, 0))[0]
        return _Compared(value - base * (kind == "unknown"), limit, base, "recent")
    change = max(way * (value - usual) for way in _RULES[kind].directions)
    return _Compared(max(change - noise, 0), limit, usual, "recent")


def _usual(
    name: str, figures: Figures, history: Sequence[Figures], or_zero: bool
) -> tuple[float, float, int] | None:
    """The figure's median in `history`, the difference's sampling noise, and how many periods have it."""
    known, error = [earlier[name] for earlier in history if name in earlier], figures[name][1]
    if is_rate := name.startswith("click_rate"):  # Periods without a click set no norm.
        known = [figure for figure in known if figure[1] < 1]
    if not known:
        return (0.0, _ERRORS * error, 0) if or_zero else None
    values, errors = zip(*known, strict=True)
    if is_rate:  # If the rate is the usual one, so are the clicks and their noise.
        error *= math.exp(min(figures[name][0] - median(values), 0) / 4)
    return median(values), _ERRORS * math.sqrt(error**2 + median(errors) ** 2 / len(known)), len(known)


def _is_dead(log_rate: float, error: float, usual: float) -> bool:
    """Whether a label has all but no positives. Only a count of none has an error above 1."""
    return error > 1 or log_rate < usual - _DEAD


def _is_emptied(name: str, figures: Figures, usual: float) -> bool:
    """Whether a column has lost all that it had."""
    return (
        name.startswith("missing/")
        and figures[name][0] == 1
        and (1 - usual) * math.exp(figures["rows"][0]) >= 50
    )


def _spread(name: str, norm: Norm) -> float:
    """How far the figure varies by nature, once its rhythm is known. A few odd periods do not move this."""
    values = [figures[name][0] for figures in norm.recent if name in figures]
    middle = median(values or [0])
    spreads = [1.48 * median(abs(value - middle) for value in values)] if len(values) >= 3 else []
    for season in (season for season in norm.seasons if any(name in figures for figures in season.same)):
        steps = [abs(a[name][0] - b[name][0]) for a, b in season.pairs if name in a and name in b]
        spreads += [1.05 * median(steps)] if len(steps) >= SETTLED else []
    return min(spreads, default=0)


def _as_check(
    period: str, name: str, figures: Figures, norm: Norm, setting: float | str, found: _Compared
) -> Check:
    change, limit, usual, _ = found
    kind, _, column = name.partition("/")
    value, key = figures[name][0], _RULES[kind].key
    if kind in ("rows", "click_rate"):
        value, usual, change, limit = map(math.exp, (value, usual, change, limit))
    now, beyond = "it is empty," if value == 1 else f"{value:.1%} missing", f"of {change:.3f}"
    aucs = f"{value:.3f} against {usual:.3f}"
    text = {
        "rows": f"{value:,.0f} rows against {usual:,.0f}, a factor of {change:.2f}",
        "click_rate": f"click rate {value:.3%} against {usual:.3%}, a factor of {change:.2f}",
        "missing": f"{now} against {usual:.1%} missing, a change of {change:.3f}",
        "unknown": f"{value:.1%} of its values are unknown against {usual:.1%}, a rise of {change:.3f}",
        "drift": f"its values drifted by {value:.3f}",
        "served": f"the live model's AUC on it is {aucs}, a fall {beyond}",
        "best": f"the strongest column alone has AUC {aucs}, a fall {beyond}",
        "strength": f"alone it has AUC {aucs}, a rise {beyond}",
        "missing_strength": f"whether it is missing gives AUC {aucs}, a rise {beyond}",
        "doubled": f"{value:.0%} of its rows are duplicates",
        "repeated": f"{value:.0%} of its rows repeat {norm.repeated_from or 'an earlier period'}",
    }[kind]
    hint = {
        "max_auc_fall": " Its labels or columns may be mixed up.",
        "max_leak_rise": " The label may leak into it.",
    }
    source = f"checks.{key} is {limit:g}" if setting != "auto" else f"checks.{key} (auto) is {limit:.3g}"
    subject, passed = f"{period}, column {column}" if column else period, change <= limit
    message = f"{subject}: {text}; {source}.{'' if passed else hint.get(key, '')}"
    return Check(name=key, subject=subject, passed=passed, value=change, limit=limit, message=message)
