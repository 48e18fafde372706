"""Tells the user how a run ended."""

import sys

from clickrank.config import Config
from clickrank.judging.results import Estimate
from clickrank.runs import announcement
from clickrank.runs.summary import RunSummary
from clickrank.storage.workdir import Workdir
from clickrank_app.terminal.options import print_json


def show(summary: RunSummary, config: Config, as_json: bool, log: str | None = None) -> int:
    """Prints the result, and returns the exit code."""
    result = announcement.result_of(summary, config)
    for note in summary.notes:
        print(f"note: {note}", file=sys.stderr)
    for day in summary.days:
        if day.bad_rows and day.role != "seen":
            place = f"{Workdir(config.workdir).root}/{day.bad_rows_file}"
            print(f"note: {day.bad_rows:,} bad row(s) were set aside in {place}", file=sys.stderr)
    for alert in summary.alerts:
        print(f"warning: {alert}", file=sys.stderr)
    if summary.status == "failed":
        step = f"{summary.failed_step} failed: " if summary.failed_step and summary.exit_code != 2 else ""
        lines = (step + "\n".join(summary.reasons)).splitlines()
        lines += [f"The log is {log}"] if log and summary.exit_code == 1 else []
        print("error: " + "\n       ".join(lines), file=sys.stderr)
    elif summary.status in ("held", "waiting"):
        for reason in [*summary.reasons[:-1][:19], *summary.reasons[-1:]]:
            print(f"{summary.status}: {reason}", file=sys.stderr)
    if as_json:
        print_json(result)
    elif summary.status != "failed":
        _print_summary(summary, result)
    return summary.exit_code


def _print_summary(summary: RunSummary, result: dict) -> None:
    live = (
        f"Version {summary.baseline_version} stays live." if summary.baseline_version else "Nothing is live."
    )
    print(
        {
            "released": f"Released version {summary.version} in {summary.seconds:.0f} s.",
            "unchanged": f"Unchanged: version {summary.version} was made from this data, config and code.",
            "waiting": f"Waiting for more rows. {live}",
        }.get(summary.status, f"Held back. {live}")
    )
    lines = {"rows": "{train:,} train, {eval:,} evaluate, {bad:,} bad".format(**summary.rows)}
    if summary.evaluation:
        overall = summary.evaluation.overall
        for label, name in (("AUC", "auc"), ("log loss", "log_loss"), ("calibration", "calibration")):
            before = f"   before: {_figure(getattr(overall.live, name))}" if overall.live else ""
            lines[label] = _figure(getattr(overall.candidate, name)) + before
    for served in summary.served[-3:]:
        scores = served.overall.candidate
        lines[f"served {served.period}"] = (
            f"AUC {_figure(scores.auc)}, calibration {_figure(scores.calibration)}"
        )
    lines |= {"learnt up to": summary.trained_through or "", "quarantined": ", ".join(summary.quarantined)}
    for part, (zero, total) in (summary.training.zero_weights if summary.training else {}).items():
        lines[f"L1, {part}"] = f"{zero:,} of {total:,} weights are zero"
    lines["settings"] = _settings(result["settings"])
    lines |= {"override": summary.override or "", "model": result["model_dir"], "report": result["report"]}
    for label, text in lines.items():
        if text:
            print(f"  {label:<12} {text}")


def _figure(estimate: Estimate | None) -> str:
    return f"{estimate.value:.4f}" if estimate else "none"


def _settings(keys_by_source: dict[str, list[str]]) -> str:
    """Names the keys of each source that has few."""
    parts = [
        f"{', '.join(keys) if len(keys) <= 4 else len(keys)} from {source}"
        for source, keys in keys_by_source.items()
    ]
    return "; ".join([*parts, "the rest are defaults"])
