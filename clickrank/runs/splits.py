"""The parsed rows in their roles: by day, or by position in a log without days."""

from concurrent.futures import ThreadPoolExecutor

from pydantic import BaseModel

from clickrank import storage
from clickrank.errors import DataError
from clickrank.logs.periods.parsed_log import BAD_ROWS_FILE, ParsedLog
from clickrank.releases.record import TrainedOn
from clickrank.runs.plan import PeriodFiles, Role, RunPlan
from clickrank.runs.summary import DayReport
from clickrank.storage import store
from clickrank.storage.documents import Document


class Segment(BaseModel, frozen=True):
    """Consecutive parsed rows of one period, all with one role."""

    period: PeriodFiles
    role: Role
    key: str
    rows: int
    start: int = 0

    @property
    def name(self) -> str:
        return self.period.day or ("last rows" if self.role == "eval" else "first rows")


class Splits(Document, frozen=True):
    """What ExampleGen hands to the later steps."""

    plan: RunPlan
    segments: list[Segment]
    """Oldest first, the evaluation rows last."""

    def logs(self, *roles: Role) -> list[ParsedLog]:
        return [self.plan.parsed(segment.key) for segment in self.segments if segment.role in roles]

    def trained_on(self) -> list[TrainedOn]:
        """All that the candidate learns from, with the model that it continues."""
        inherited = self.plan.baseline.trained_on if self.plan.baseline and self.plan.warm_start else []
        return inherited + [
            TrainedOn(day=segment.period.day, fingerprint=segment.period.fingerprint, rows=segment.rows)
            for segment in self.segments
            if segment.role == "train"
        ]

    def reports(self, parsed: set[str]) -> list[DayReport]:
        """`parsed` holds the keys of the periods that this run had to parse."""
        reports = []
        for segment in self.segments:
            period = segment.period
            report = DayReport(
                name=segment.name,
                role=segment.role,
                rows=segment.rows,
                clicks=round(
                    self.plan.parsed(segment.key).statistics[self.plan.config.task.label.name].total
                ),
                bad_rows=0,
                fingerprint=period.fingerprint,
                parsed=period.key in parsed,
            )
            manifest = self.plan.parsed(period.key).manifest
            if manifest.bad_rows and not segment.start:
                report.bad_rows, report.bad_examples = manifest.bad_rows, manifest.bad_examples
                report.bad_rows_file = storage.join("store", "days", period.key, BAD_ROWS_FILE)
            reports.append(report)
        return reports


def split(plan: RunPlan) -> Splits:
    """For a plan whose periods are parsed."""
    if plan.has_days:
        segments = [
            Segment(period=p, role=p.role, key=p.key, rows=plan.parsed(p.key).rows) for p in plan.periods
        ]
        return Splits(plan=plan, segments=segments)
    period = plan.periods[0]
    whole = plan.parsed(period.key)
    # The small term keeps a share that divides the rows exactly from being rounded down.
    cut = min(int(whole.rows * (1 - plan.config.window.eval_fraction) + 1e-6), whole.rows - 1)
    if cut < 1:
        raise DataError(f"{period.files[0].uri}: {whole.rows} row(s) are too few to train and evaluate on.")

    def piece(role: Role, start: int, stop: int) -> Segment:
        key = f"{period.key}-{start}-{stop}"
        if not store.reuse_or_clear(plan.parsed(key).folder):
            whole.cut(start, stop, plan.parsed(key))
        return Segment(period=period, role=role, key=key, start=start, rows=stop - start)

    with ThreadPoolExecutor() as pool:
        return Splits(
            plan=plan, segments=list(pool.map(piece, ("train", "eval"), (0, cut), (cut, whole.rows)))
        )
