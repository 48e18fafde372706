"""Gives each new period its verdict. A change becomes normal by lasting. A leak needs `accept`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from clickrank.config import Config
from clickrank.judging.data_checks import Norm, Season, check_period
from clickrank.judging.figures import measure
from clickrank.judging.leaks import NEARLY_PURE, find_signatures
from clickrank.judging.results import Check, Figures, Served, Verdict
from clickrank.logs.periods.names import start_of
from clickrank.logs.periods.rows import Rows

LASTING_HOURS = 48
_DAY, _WEEK = 24, 168
_FEW = 3
_AGREEING = 0.75
"""The share of a change's periods that must be alike. The others stay quarantined."""


def allowed_leaks(verdicts: Iterable[Verdict]) -> set[str]:
    """The signatures of a leak that a person has accepted, or that the live model has learnt already."""
    return {subject for verdict in verdicts if verdict.trusted for subject in verdict.leaks}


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

    @property
    def start(self) -> int:
        return start_of(self.name)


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
        peers = {a.start: self._figures(a, self._near(a, waiting)) for a in waiting if jointly}
        for arrival in waiting:
            own = peers.pop(arrival.start, None)
            later = [other for other in waiting if other.start in peers]
            self._judge(arrival, own or self._figures(arrival, self._near(arrival, later)), peers)

    def _judge(self, arrival: Arrival, figures: Figures, peers: Mapping[int, Figures]) -> None:
        repeated, source = self._repeats(arrival)
        figures = figures | {"repeated": (round(repeated, 5), 0.0)}
        findings = check_period(arrival.name, figures, self._norm(arrival, peers, source), self.config.checks)
        leaks, doubts = self._leaks(arrival)
        findings, doubts = ([], []) if arrival.learnt else (findings, doubts)
        failed = [*doubts, *(finding.check for finding in findings if not finding.check.passed)]
        verdict = Verdict(
            period=arrival.name,
            fingerprint=arrival.fingerprint,
            settings=arrival.settings,
            trusted=not failed,
            reasons=[check.message for check in failed[:20]],
            may_last=bool(failed) and not doubts and all(f.may_last or f.check.passed for f in findings),
            repeats=any(check.name == "max_repeated_share" for check in failed),
            # The traffic is back at what was normal before the last change.
            new_normal=not failed and any(finding.like == "before" for finding in findings),
            leaks=leaks,
            asks=bool(doubts),
            figures=figures,
            served=arrival.served,
        )
        if verdict.may_last and arrival.name not in self.overrule and self._has_lasted(arrival, verdict):
            return
        self.checks += [*doubts, *(finding.check for finding in findings)]
        self._add(verdict)

    def _leaks(self, arrival: Arrival) -> tuple[list[str], list[Check]]:
        """The period's signatures of a leak, and a failed check for each that nobody has allowed."""
        config, rows = self.config, arrival.log.sample
        if config.checks.max_leak_rise is None or config.gate.max_column_auc is None:
            return [], []
        found = find_signatures(rows, config.data.inputs, config.task.outcome(rows, config.task.label))
        allowed, doubts = allowed_leaks(self.history.values()), []
        if {signature.subject for signature in found} - allowed:
            allowed |= self._strong_before(arrival)
        for signature in (signature for signature in found if signature.subject not in allowed):
            subject = f"{arrival.name}, column {signature.subject}"
            message = f"{subject}: {signature.evidence}. The label may leak into it. If it is not known "
            message += "at serving time, fix the log or give the column the kind `ignore`."
            doubts.append(
                Check(
                    name="max_leak_rise",
                    subject=subject,
                    passed=False,
                    value=signature.share,
                    message=message,
                )
            )
        return [signature.subject for signature in found], doubts

    def _strong_before(self, arrival: Arrival) -> set[str]:
        """What came near a signature in the last trusted period. Chance will take it over the line."""
        config = self.config
        trusted = [a.log for a in self.window if a.start < arrival.start and self._is_trusted(a.name)]
        if not trusted:
            return set()
        rows = trusted[-1].sample
        outcome = config.task.outcome(rows, config.task.label)
        return {found.subject for found in find_signatures(rows, config.data.inputs, outcome, NEARLY_PURE)}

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
        names = {other.name for other in unjudged}
        usable = [
            a for a in self.window if a is not arrival and (a.name in names or self._is_trusted(a.name))
        ]
        earlier = [other for other in reversed(usable) if other.start < arrival.start]
        seasons = [other for other in earlier[4:] if arrival.start - other.start in (_DAY, _WEEK)]
        return earlier[:4] + seasons + [other for other in usable if other.start > arrival.start][:2]

    def _is_trusted(self, name: str) -> bool:
        return name in self.history and self.history[name].trusted

    def _repeats(self, arrival: Arrival) -> tuple[float, str]:
        """The largest overlap with a period whose rows are learnt or may yet be, and that period."""
        own, overlaps = arrival.log.sketch, [(0.0, "")]
        for other in self.window:
            if (
                other is not arrival
                and (known := self.history.get(other.name))
                and (known.trusted or known.may_last or known.repeats)
            ):
                theirs = other.log.sketch
                overlaps.append((max(own.copied_from(theirs), theirs.copied_from(own)), other.name))
        return max(overlaps, key=lambda pair: pair[0])

    def _norm(self, arrival: Arrival, peers: Mapping[int, Figures], repeated_from: str) -> Norm:
        start, hours = arrival.start, self.config.window.hours
        known = dict(sorted((start_of(v.period), v) for v in self.history.values() if v.trusted))
        trusted = {at: verdict for at, verdict in known.items() if at < start} or known
        change = max((at for at, verdict in trusted.items() if verdict.new_normal), default=-1)
        # The median over twice the time moves only once a creeping change has lasted too.
        most = max(14, 2 * LASTING_HOURS // hours)
        recent = [verdict.figures for at, verdict in trusted.items() if at >= change][-most:]
        recent += list(peers.values())[: 2 * _WEEK]
        if self.live_auc and not any("served" in figures for figures in recent):
            recent.append({"served": (self.live_auc, 0.01)})
        before = [verdict.figures for at, verdict in trusted.items() if at < change][-most:]
        figures = {at: verdict.figures for at, verdict in trusted.items()} | dict(peers)
        seasons = [
            Season(same, [(own, figures[at - cycle]) for at, own in figures.items() if at - cycle in figures])
            for cycle in (_DAY, _WEEK)
            if cycle > hours
            and (same := [own for at, own in figures.items() if (start - at) % cycle == 0][-4:])
        ]
        last = max(trusted, default=start)
        odd = [v.figures for v in self.history.values() if v.may_last and last < start_of(v.period) < start]
        gap = bool(trusted) and start - max(trusted) > max(hours, 3)
        stale = bool(arrival.served and not arrival.served.fresh)
        return Norm(
            recent,
            seasons,
            before,
            odd,
            not arrival.partial and (hours >= _DAY or bool(seasons)),
            gap or stale,
            repeated_from,
        )

    def _has_lasted(self, arrival: Arrival, verdict: Verdict) -> bool:
        """Trusts the odd periods that end with this one, if they have lasted: in a row, daily or weekly."""
        hours = self.config.window.hours
        for stride in sorted({hours, max(_DAY, hours), _WEEK}):
            if len(agreeing := self._agreeing(self._odd_run(arrival, verdict, stride))) > 1:
                for member in agreeing:
                    begins = member is agreeing[0] and stride == hours
                    self._add(
                        member.model_copy(update={"trusted": True, "may_last": False, "new_normal": begins})
                    )
                self.notes.append(
                    f"{agreeing[0].period} to {arrival.name} agree, so they are the new normal, "
                    f"and are learnt from. What changed: {verdict.reasons[0]}"
                )
                return True
        return False

    def _odd_run(self, arrival: Arrival, verdict: Verdict, stride: int) -> list[Verdict]:
        """The odd periods, `stride` hours apart, that end with this one. Empty until they have lasted."""
        needed, run = self.config.checks.new_normal_after, [verdict]
        earlier = {at: v for v in self.history.values() if (at := start_of(v.period)) < arrival.start}
        for at in sorted((at for at in earlier if (arrival.start - at) % stride == 0), reverse=True):
            if earlier[at].trusted or needed is None:
                break
            run += [earlier[at]] * earlier[
                at
            ].may_last  # One that is bad in another way neither counts nor ends it.
            hours = arrival.start - start_of(run[-1].period)
            if (len(run) >= _FEW and hours >= LASTING_HOURS) if needed == "auto" else len(run) >= needed:
                return run[::-1]
        return []

    def _agreeing(self, run: list[Verdict]) -> list[Verdict]:
        """Those that are like the rest of the run. Empty unless most are, the first and last among them."""
        names = {member.period for member in run}
        present, figures = {a.name: a for a in self.window if a.name in names}, []
        for member in run:  # Drift and unknown ids are measured anew, against the nearest of the others.
            own = present.get(member.period)
            near = sorted(
                (a for a in present.values() if a is not own),
                key=lambda a: abs(a.start - start_of(member.period)),
            )
            figures.append(member.figures | (_measure(own, near[:4], self.config) if own and near else {}))
        agreeing = []
        for at, member in enumerate(run):
            others = figures[:at] + figures[at + 1 :]
            # So they must be small, or as large as they are in the others.
            plain = [{k: v for k, v in f.items() if not k.startswith(("drift/", "unknown/"))} for f in others]
            norm = Norm(plain, before=others, volume_counts=self.config.window.hours >= _DAY)
            if all(
                finding.check.passed for finding in check_period("", figures[at], norm, self.config.checks)
            ):
                agreeing.append(member.model_copy(update={"figures": figures[at]}))
        has_ends = bool(agreeing) and (agreeing[0].period, agreeing[-1].period) == (
            run[0].period,
            run[-1].period,
        )
        return agreeing if has_ends and len(agreeing) >= _AGREEING * len(run) else []


def _measure(arrival: Arrival, others: Sequence[Arrival], config: Config) -> Figures:
    earlier = [other.log for other in others if other.start < arrival.start]
    later = [other.log for other in others if other.start > arrival.start]
    figures = measure(arrival.log, earlier, config.data, later)
    return {name: figure for name, figure in figures.items() if name.partition("/")[2] not in arrival.lacks}
