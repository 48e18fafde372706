"""The parsed rows in their roles: what trains, what has been learnt, and what the gate judges on."""

from dataclasses import dataclass

from pydantic import BaseModel

from clickrank import storage
from clickrank.errors import DataError, HeldError
from clickrank.logs.periods.names import period_name
from clickrank.logs.periods.parsed_log import BAD_ROWS_FILE, ParsedLog
from clickrank.logs.periods.routing import Holdout
from clickrank.releases.record import TrainedOn
from clickrank.runs import keys
from clickrank.runs.lineage import has_seen, overlaps
from clickrank.runs.periods import PeriodFiles, Role
from clickrank.runs.plan import RunPlan
from clickrank.runs.summary import DayReport
from clickrank.storage import store
from clickrank.storage.documents import Document

ENOUGH_CLICKS = 300
"""The gate's rows reach back over earlier periods until they hold this many of the rarer class."""
_FEW_CLICKS = 60
_MOST_HELD_ROWS, _MOST_HELD_SHARE = 200_000, 0.3


class Segment(BaseModel, frozen=True):
    """Parsed rows of one period, all with one role."""

    period: PeriodFiles
    role: Role
    key: str
    start: int = 0
    """In a log without periods: the rows before it."""
    held_out: float = 0
    """For both pieces of a period that has a holdout: the holdout's share."""
    judges: bool = False
    """Whether the gate reads it. Held-out rows that the baseline has trained on would favour the baseline."""

    @property
    def name(self) -> str:
        return self.period.day or ("last rows" if self.role == "eval" else "first rows")


class Splits(Document, frozen=True):
    """What the steps from Transform on work with."""

    plan: RunPlan
    segments: list[Segment]
    """Oldest first."""

    def logs(self, *roles: Role) -> list[ParsedLog]:
        """Those that have rows."""
        return [log for s in self.segments if s.role in roles and (log := self.plan.parsed(s.key)).rows]

    def files_by_split(self) -> dict[str, list[str]]:
        """The parts of `train` and `eval`, as TFX names them. One without rows is left out."""
        logs = {"train": self.logs("train"), "eval": self.logs("eval", "reserve")}
        return {name: [uri for log in own for uri in log.files] for name, own in logs.items() if own}

    @property
    def judged(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.judges and self.plan.parsed(segment.key).rows]

    def trained_on(self) -> list[TrainedOn]:
        """All that the candidate learns from, with the model that it continues."""
        plan = self.plan
        items = {
            (item.day, item.fingerprint): item for item in (plan.parent.trained_on if plan.parent else [])
        }
        for segment in (segment for segment in self.segments if segment.role == "train"):
            period = segment.period
            before = items.get((period.day, period.fingerprint))
            rows = plan.parsed(segment.key).rows + (before.rows if before else 0)
            items[period.day, period.fingerprint] = TrainedOn(
                day=period.day, fingerprint=period.fingerprint, rows=rows
            )
        if not plan.learns_newest:
            return list(items.values())
        held = {s.period.day: s.held_out for s in self.segments if s.role in ("eval", "reserve")}
        names = {period.day for period in plan.periods}
        return [
            item.model_copy(update={"held_out": held.get(item.day, 0)})
            for item in items.values()
            if item.day in names
        ]

    def reports(self, parsed: set[str]) -> list[DayReport]:
        """`parsed` holds the keys of the periods that this run had to parse."""
        reports, told = [], set[str]()
        for segment in self.segments:
            period, log = segment.period, self.plan.parsed(segment.key)
            report = DayReport(
                name=segment.name,
                role=segment.role,
                rows=log.rows,
                clicks=log.clicks(self.plan.config.task.label.name),
                impressions=log.impressions(self.plan.config.task.label),
                bad_rows=0,
                fingerprint=period.fingerprint,
                parsed=period.key in parsed,
            )
            for key in set(period.sources) - told:
                if (manifest := self.plan.parsed(key).manifest).bad_rows:
                    report.bad_rows += manifest.bad_rows
                    report.bad_examples = manifest.bad_examples
                    report.bad_rows_file = storage.join("store", "days", key, BAD_ROWS_FILE)
            told |= set(period.sources)
            reports.append(report)
        return reports


@dataclass(frozen=True)
class Division:
    """A parsed log that must be dealt into two entries of the store before its segments can be read."""

    whole: ParsedLog
    router: Holdout
    rest: ParsedLog
    held: ParsedLog


def as_planned(plan: RunPlan) -> Splits:
    """Each period whole, in the role that the plan gives it."""
    return Splits(plan=plan, segments=[Segment(period=p, role=p.role, key=p.key) for p in plan.periods])


def split_one_log(plan: RunPlan) -> tuple[Splits, Division]:
    """For a log without periods: its latest rows evaluate."""
    period, config = plan.periods[0], plan.config
    whole = plan.parsed(period.key)
    router = Holdout.tail(config.task, config.window.eval_fraction, whole)
    if whole.rows < 2 or (router.kind == "place" and router.bound < 1):
        raise DataError(f"{period.files[0].uri}: {whole.rows} row(s) are too few to train and evaluate on.")
    division = _division(plan, period, router)
    start = int(router.bound) if router.kind == "place" else whole.rows
    segments = [
        Segment(period=period, role="train", key=division.rest.key),
        Segment(period=period, role="eval", key=division.held.key, start=start, judges=True),
    ]
    return Splits(plan=plan, segments=segments), division


def split_periods(plan: RunPlan, trusted: set[str], change: int) -> tuple[Splits, list[Division]]:
    """Gives the trusted periods their roles. `change` is the hour at which the present normal began."""
    periods = [period for period in plan.periods if period.day in trusted]
    segments, divisions = (
        _with_holdouts(plan, periods, change)
        if plan.learns_newest
        else (_newest_evaluates(plan, periods), [])
    )
    segments += [
        Segment(period=p, role="quarantined", key=p.key)
        for p in plan.periods
        if p.day not in trusted and plan.parsed(p.key).rows
    ]
    return Splits(plan=plan, segments=sorted(segments, key=lambda segment: segment.period.start)), divisions


def _rarer_class(plan: RunPlan, period: PeriodFiles) -> int:
    log, label = plan.parsed(period.key), plan.config.task.label
    clicks = log.clicks(label.name)
    return min(clicks, log.impressions(label) - clicks)


def _newest_evaluates(plan: RunPlan, periods: list[PeriodFiles]) -> list[Segment]:
    """Where clicks are few, periods before the newest evaluate too, if no model has trained on them."""
    if len(periods) < 2:
        raise HeldError(f"Only {periods[0].day} is trusted, which leaves no period to train on.")
    seen = [bool(plan.parent and has_seen(plan.parent, period)) for period in periods]
    first = len(periods) - 1
    while (
        sum(_rarer_class(plan, period) for period in periods[first:]) < _FEW_CLICKS
        and 2 * (first - 1) >= len(periods)
        and not all(seen[: first - 1])
        and not (plan.baseline and overlaps(plan.baseline.trained_on, periods[first - 1]))
    ):
        first -= 1
    roles: list[Role] = [
        "eval" if at >= first else "seen" if seen[at] else "train" for at in range(len(periods))
    ]
    return [
        Segment(period=p, role=r, key=p.key, judges=r == "eval") for p, r in zip(periods, roles, strict=True)
    ]


def _with_holdouts(
    plan: RunPlan, periods: list[PeriodFiles], change: int
) -> tuple[list[Segment], list[Division]]:
    """The newest periods keep a share out of weights and counters. An older one's share trains now."""
    window, parent, baseline = plan.config.window, plan.parent, plan.baseline
    reserved = {item.day: item.held_out for item in (parent.trained_on if parent else []) if item.held_out}
    learnt = {item.day: item.held_out for item in (baseline.trained_on if baseline else [])}
    is_new = {period.day: not (parent and has_seen(parent, period)) for period in periods}
    in_reach = [p for p in periods if p.start >= max(change, periods[-1].start - 24 * window.train_days + 24)]
    wanted = ENOUGH_CLICKS / max(sum(_rarer_class(plan, period) for period in in_reach), 1)
    share = max(window.holdout_fraction, min(wanted, _MOST_HELD_SHARE))

    kept: dict[str | None, float] = {}
    clicks = 0.0
    for period in reversed(in_reach or periods[-1:]):
        if not (is_new[period.day] or period.day in reserved) or (clicks >= ENOUGH_CLICKS and len(kept) > 1):
            break
        most = max(
            _MOST_HELD_ROWS / plan.parsed(period.key).rows, ENOUGH_CLICKS / max(_rarer_class(plan, period), 1)
        )
        kept[period.day] = reserved.get(period.day) or learnt.get(period.day) or round(min(share, most), 6)
        clicks += kept[period.day] * _rarer_class(plan, period)

    segments, divisions = [], []
    for period in periods:
        role: Role = "train" if is_new[period.day] else "seen"
        if not (fraction := kept.get(period.day) or reserved.get(period.day)):
            segments.append(Segment(period=period, role=role, key=period.key))
            continue
        whole, task = plan.parsed(period.key), plan.config.task
        router = (
            Holdout.tail(task, fraction, whole)
            if window.holdout == "tail"
            else Holdout.share(task, fraction, str(period.day))
        )
        divisions.append(division := _division(plan, period, router))
        if baseline and baseline.period_hours != window.hours:
            unseen = not overlaps(
                baseline.trained_on,
                period.model_copy(update={"day": _reaching(period, baseline.period_hours)}),
            )
        else:
            unseen = learnt.get(period.day, fraction) >= fraction
        held: Role = "train" if period.day not in kept else "eval" if is_new[period.day] else "reserve"
        segments += [
            Segment(period=period, role=role, key=division.rest.key, held_out=fraction),
            Segment(
                period=period,
                role=held,
                key=division.held.key,
                held_out=fraction,
                judges=unseen and held != "train",
            ),
        ]
    return segments, divisions


def _reaching(period: PeriodFiles, hours: int) -> str:
    """The name of the period of this other length in which `period` begins."""
    return period_name(period.start // hours * hours, hours)


def _division(plan: RunPlan, period: PeriodFiles, router: Holdout) -> Division:
    cut = store.digest(router.kind, router.bound, router.salt, keys.code("pieces"))[:12]
    rest, held = (plan.parsed(f"{period.key}-{cut}-{side}") for side in ("rest", "held"))
    return Division(plan.parsed(period.key), router, rest, held)
