"""Gives each new period its verdict, and lets a lasting change become the new normal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from clickrank.config import Config
from clickrank.judging.data_checks import Finding, Norm, check_period
from clickrank.judging.figures import measure
from clickrank.judging.results import Check, Figures, Served, Verdict
from clickrank.logs.periods.names import start_of
from clickrank.logs.periods.rows import Rows

_WEEK = 168
_FEW = 3


def history_length(config: Config) -> int:
    """How many verdicts the checks look back on: five weeks of days, or fifteen days of shorter periods."""
    hours = config.window.hours
    return max(35 if hours == 24 else 15 * 24 // hours, 24 * config.window.train_days // hours + 1)


@dataclass(frozen=True)
class Arrival:
    """A period of the window."""

    name: str
    log: Rows
    fingerprint: str
    settings: str
    partial: bool = False
    learnt: bool = False
    """Whether the live model has trained on this very export. It is then only measured."""
    served: Served | None = None
    lacks: tuple[str, ...] = ()
    """Columns that joined the log after it. It sets no norm for them."""


@dataclass
class Judge:
    """Judges the periods of one run, oldest first."""

    config: Config
    window: Sequence[Arrival]
    history: dict[str, Verdict]
    """The verdicts that hold, by period. Each new one joins them."""
    overrule: Mapping[str, bool] = field(default_factory=dict)
    live_auc: float | None = None
    """What the live model showed at its gate, until it has served figures of its own."""
    judge_served: bool = True
    """False if the live model lacks a column, so that its figures say nothing about the period."""
    verdicts: list[Verdict] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def judge_all(self) -> None:
        waiting = [arrival for arrival in self.window if arrival.name not in self.history]
        # With little history the new periods are each other's norm, so that the odd one among them is blamed.
        jointly = sum(verdict.trusted for verdict in self.history.values()) < _FEW <= len(self.window)
        peers = {
            arrival.name: self._figures(arrival, self._near(arrival, waiting))
            for arrival in waiting
            if jointly
        }
        for arrival in waiting:
            own = peers.pop(arrival.name, None)
            later = [other for other in waiting if other.name in peers]
            figures = own or self._figures(arrival, self._near(arrival, later))
            self._judge(arrival, figures, list(peers.values())[: 2 * _WEEK])

    def _judge(self, arrival: Arrival, figures: Figures, peers: list[Figures]) -> None:
        repeated, source = self._repeats(arrival)
        figures = figures | {"repeated": (round(repeated, 5), 0.0)}
        norm = self._norm(arrival, peers, source)
        findings = [] if arrival.learnt else check_period(arrival.name, figures, norm, self.config.checks)
        failed = [finding for finding in findings if not finding.check.passed]
        verdict = Verdict(
            period=arrival.name,
            fingerprint=arrival.fingerprint,
            settings=arrival.settings,
            trusted=not failed,
            reasons=[finding.check.message for finding in failed[:20]],
            may_last=bool(failed) and all(finding.may_last for finding in failed),
            repeats=any(finding.check.name == "max_repeated_share" for finding in failed),
            new_normal=not failed and self._returns(findings),
            figures=figures,
            served=arrival.served,
        )
        if (
            verdict.may_last
            and arrival.name not in self.overrule
            and (agreeing := self._agreeing(arrival, verdict))
        ):
            for at, member in enumerate(agreeing):
                self._add(
                    member.model_copy(update={"trusted": True, "may_last": False, "new_normal": not at})
                )
            self.notes.append(
                f"{agreeing[0].period} to {arrival.name} agree, so they are the new normal, "
                f"and are learnt from. What changed: {verdict.reasons[0]}"
            )
            return
        self.checks += [finding.check for finding in findings]
        self._add(verdict)

    def _add(self, verdict: Verdict) -> None:
        self.verdicts.append(verdict)
        trusted = self.overrule.get(verdict.period, verdict.trusted)
        self.history[verdict.period] = verdict.model_copy(update={"trusted": trusted})

    def _figures(self, arrival: Arrival, others: Sequence[Arrival]) -> Figures:
        figures = _measure(arrival, others, self.config)
        if (
            self.judge_served
            and arrival.served
            and (auc := arrival.served.overall.candidate.auc)
            and arrival.served.overall.clicks >= 10
        ):
            figures["served"] = round(auc.value, 5), round((auc.high - auc.low) / 4, 5)
        return figures

    def _near(self, arrival: Arrival, unjudged: Sequence[Arrival]) -> list[Arrival]:
        """The nearest trusted periods, and those a day and a week before."""
        start, names = start_of(arrival.name), {other.name for other in unjudged}
        usable = [
            a for a in self.window if a is not arrival and (a.name in names or self._is_trusted(a.name))
        ]
        usable.sort(key=lambda other: abs(start_of(other.name) - start))
        earlier = [a for a in usable if start_of(a.name) < start]
        seasons = [a for a in earlier[4:] if start - start_of(a.name) in (24, _WEEK)]
        return earlier[:4] + seasons + [a for a in usable if start_of(a.name) > start][:2]

    def _is_trusted(self, name: str) -> bool:
        return name in self.history and self.history[name].trusted

    def _repeats(self, arrival: Arrival) -> tuple[float, str]:
        """The largest overlap with a period that has been judged, and that period."""
        own, overlaps = arrival.log.sketch, [(0.0, "")]
        for other in self.window:
            if (
                other is not arrival
                and (known := self.history.get(other.name))
                and (known.trusted or known.repeats)
            ):
                theirs = other.log.sketch
                overlaps.append((max(own.copied_from(theirs), theirs.copied_from(own)), other.name))
        return max(overlaps, key=lambda pair: pair[0])

    def _norm(self, arrival: Arrival, peers: list[Figures], repeated_from: str) -> Norm:
        start, hours = start_of(arrival.name), self.config.window.hours
        known = sorted(self.history.values(), key=lambda verdict: start_of(verdict.period))
        earlier = [verdict for verdict in known if start_of(verdict.period) < start] or known
        trusted = [verdict for verdict in earlier if verdict.trusted]
        change = max((at for at, verdict in enumerate(trusted) if verdict.new_normal), default=0)
        most = max(14, 48 // hours)
        recent = [verdict.figures for verdict in trusted[change:][-most:]] + peers
        if self.live_auc and not any("served" in figures for figures in recent):
            recent.append({"served": (self.live_auc, 0.01)})
        alike = [[verdict.figures for verdict in trusted[:change][-most:]]]
        for cycle in {24, _WEEK} - {hours}:  # What comes back each day or week is a season.
            same = [
                v for v in earlier if (start - start_of(v.period)) % cycle == 0 and (v.trusted or v.may_last)
            ]
            alike += [[verdict.figures for verdict in same[-4:]]] if self._is_season(same[-4:]) else []
        gap = bool(trusted) and start - start_of(trusted[-1].period) > max(hours, 3)
        stale = bool(arrival.served and not arrival.served.fresh)
        return Norm(recent, alike, hours == 24 and not arrival.partial, gap or stale, repeated_from)

    @staticmethod
    def _is_season(same: list[Verdict]) -> bool:
        """After one odd period this could be the same mishap again. After two it is a pattern."""
        return len(same) > 1 or all(verdict.trusted for verdict in same)

    def _returns(self, findings: list[Finding]) -> bool:
        """Whether the click rate is back where it was before a change that seemed to last."""
        changed = any(verdict.new_normal for verdict in self.history.values())
        return changed and any(f.like_before and f.check.name == "max_click_rate_ratio" for f in findings)

    def _agreeing(self, arrival: Arrival, verdict: Verdict) -> list[Verdict]:
        """The run of odd periods that ends with this one, if it is long enough and they are alike."""
        needed = self.config.checks.new_normal_after
        before = [
            a for a in self.window if start_of(a.name) < start_of(arrival.name) and a.name in self.history
        ]
        # Periods that are bad in another way neither count nor break the run.
        before = [a for a in before if self.history[a.name].trusted or self.history[a.name].may_last]
        if not needed or len(members := before[1 - needed :]) < needed - 1:
            return []
        run = [*(self.history[member.name] for member in members), verdict]
        if any(member.trusted for member in run):
            return []
        arrivals = [*members, arrival]
        figures = [
            member.figures | _measure(own, [a for a in arrivals if a is not own], self.config)
            for member, own in zip(run, arrivals, strict=True)
        ]
        for at, own in enumerate(figures):
            # Drift and unknown tokens were measured against the others: they must be small, or alike.
            others = figures[:at] + figures[at + 1 :]
            plain = [{k: v for k, v in f.items() if not k.startswith(("drift/", "unknown/"))} for f in others]
            norm = Norm(plain, [others], volume_counts=self.config.window.hours == 24)
            if not all(f.check.passed for f in check_period("", own, norm, self.config.checks)):
                return []
        return [member.model_copy(update={"figures": own}) for member, own in zip(run, figures, strict=True)]


def _measure(arrival: Arrival, others: Sequence[Arrival], config: Config) -> Figures:
    earlier = [other.log for other in others if start_of(other.name) < start_of(arrival.name)]
    later = [other.log for other in others if start_of(other.name) > start_of(arrival.name)]
    figures = measure(arrival.log, earlier, config.data, later)
    return {name: figure for name, figure in figures.items() if name.partition("/")[2] not in arrival.lacks}
