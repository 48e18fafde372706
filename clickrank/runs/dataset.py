"""The parsed rows in their roles: what trains, what has been learnt, and what the gate judges on."""

from pydantic import BaseModel

from clickrank import storage
from clickrank.logs.periods.parsed_log import BAD_ROWS_FILE
from clickrank.logs.periods.rows import Rows
from clickrank.releases.record import TrainedOn
from clickrank.runs.periods import Period
from clickrank.runs.plan import RunPlan
from clickrank.runs.summary import DayReport, Role
from clickrank.storage.documents import Document


class Segment(BaseModel, frozen=True):
    """Rows of one period, all with one role."""

    period: Period
    rows: Rows
    role: Role
    judges: bool = False
    """Whether the gate reads it. Held-out rows that the baseline has trained on would favour the baseline."""
    held_out: float = 0
    """For a holdout that stays in the validation set: its share of the period."""
    only: tuple[str, ...] = ()
    """For rows that train again since their period has matured: the slow labels that they now teach."""

    @property
    def name(self) -> str:
        return self.period.day or ("last rows" if self.role == "eval" else "first rows")


class Dataset(Document, frozen=True):
    """What the steps from Transform on work with."""

    plan: RunPlan
    segments: list[Segment]
    """Oldest first."""

    def rows(self, *roles: Role) -> list[Rows]:
        """The non-empty rows with these roles, oldest first."""
        return [segment.rows for segment in self.segments if segment.role in roles and segment.rows.rows]

    @property
    def judged(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.judges and segment.rows.rows]

    def by_period(self) -> list[list[Segment]]:
        """The segments of each trusted period, oldest first."""
        periods: dict[str | None, list[Segment]] = {}
        for segment in self.segments:
            if segment.role != "quarantined":
                periods.setdefault(segment.period.day, []).append(segment)
        return list(periods.values())

    @property
    def trusted(self) -> list[Period]:
        return [segments[0].period for segments in self.by_period()]

    def trained_on(self) -> list[TrainedOn]:
        """All that the candidate learns from, with the model that it continues."""
        plan = self.plan
        items = {
            (item.day, item.fingerprint): item for item in (plan.parent.trained_on if plan.parent else [])
        }
        for segments in self.by_period():
            period, key = segments[0].period, (segments[0].period.day, segments[0].period.fingerprint)
            if any(segment.role == "train" for segment in segments):
                if any(segment.rows.filter and segment.rows.filter.start for segment in segments):
                    items = {
                        other: item for other, item in items.items() if item.day != period.day
                    }  # It grew.
                rows = sum(segment.rows.rows for segment in segments if segment.role in ("train", "seen"))
                head = period.log.content(period.log.rows - 1)
                items[key] = TrainedOn(day=period.day, fingerprint=period.fingerprint, rows=rows, head=head)
            if key in items:
                items[key] = items[key].model_copy(
                    update={"held_out": max(s.held_out for s in segments), "waits_for": period.immature}
                )
        names = {period.day for period in plan.periods}
        return [item for item in items.values() if item.day in names or not plan.split.trains_later]

    def reports(self) -> list[DayReport]:
        reports, told, label = [], set[str](), self.plan.config.task.label
        for segment in self.segments:
            period, rows = segment.period, segment.rows
            report = DayReport(
                name=segment.name,
                role=segment.role,
                rows=rows.rows,
                clicks=rows.clicks(label.name),
                impressions=rows.impressions(label),
                bad_rows=period.future_rows * (period.log.key not in told),
                fingerprint=period.fingerprint,
                parsed=period.parsed,
            )
            for file in (file for file in period.files if file.key not in told and file.manifest.bad_rows):
                report.bad_rows += file.manifest.bad_rows
                report.bad_examples = file.manifest.bad_examples
                report.bad_rows_file = storage.join("store", "days", file.key, BAD_ROWS_FILE)
            told |= {period.log.key, *(file.key for file in period.files)}
            reports.append(report)
        return reports
