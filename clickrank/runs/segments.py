"""Gives the parsed rows their roles: by day, or by position in a log without days."""

from concurrent.futures import ThreadPoolExecutor

from clickrank import storage
from clickrank.errors import DataError
from clickrank.logs.periods.parsed_log import BAD_ROWS_FILE
from clickrank.runs.plan import Role, RunPlan, Segment
from clickrank.runs.summary import DayReport
from clickrank.storage import store


def cut_into_segments(plan: RunPlan) -> list[Segment]:
    if plan.has_days:
        return [
            Segment(source=s, role=plan.role_of(s), key=s.key, rows=plan.day(s).rows) for s in plan.sources
        ]
    source = plan.sources[0]
    whole = plan.day(source)
    # The small term keeps a share that divides the rows exactly from being rounded down.
    cut = min(int(whole.rows * (1 - plan.config.window.eval_fraction) + 1e-6), whole.rows - 1)
    if cut < 1:
        raise DataError(f"{source.files[0].uri}: {whole.rows} row(s) are too few to train and evaluate on.")
    ranges: dict[Role, tuple[int, int]] = {"train": (0, cut), "eval": (cut, whole.rows)}

    def piece(role: Role) -> Segment:
        start, stop = ranges[role]
        segment = Segment(
            source=source, role=role, key=f"{source.key}-{start}-{stop}", start=start, rows=stop - start
        )
        if not store.reuse_or_clear(plan.day(segment).folder):
            whole.cut(start, stop, plan.day(segment))
        return segment

    with ThreadPoolExecutor() as pool:
        return list(pool.map(piece, ranges))


def day_reports(plan: RunPlan, parsed: set[str]) -> list[DayReport]:
    reports = []
    for segment in plan.segments:
        report = DayReport(
            name=segment.name,
            role=segment.role,
            rows=segment.rows,
            clicks=round(plan.day(segment).statistics[plan.config.data.label.name].total),
            bad_rows=0,
            fingerprint=segment.source.fingerprint,
            parsed=segment.source.key in parsed,
        )
        manifest = plan.day(segment.source).manifest
        if manifest.bad_rows and not segment.start:
            report.bad_rows, report.bad_examples = manifest.bad_rows, manifest.bad_examples
            report.bad_rows_file = storage.join("store", "days", segment.source.key, BAD_ROWS_FILE)
        reports.append(report)
    return reports
