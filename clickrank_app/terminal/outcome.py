"""The last lines of a run: what happened, why, and what to do."""

import shlex
import sys
from collections.abc import Iterator
from typing import Any

from clickrank.config import Config
from clickrank.judging import standing
from clickrank.judging.results import Scores
from clickrank.runs import announcement
from clickrank.runs.summary import RunSummary
from clickrank.storage.workdir import Workdir
from clickrank_app.terminal.options import print_json

_WIDEST_AUC_INTERVAL = 0.15


def show(summary: RunSummary, config: Config, as_json: bool, log: str | None = None) -> int:
    """Prints the result, and returns the exit code."""
    result = announcement.result_of(summary, config)
    for note in summary.notes:
        print(f"note: {note}", file=sys.stderr)
    for day in summary.days:
        if day.bad_rows and day.role != "seen":
            place = f"{Workdir(config.workdir).root}/{day.bad_rows_file}"
            print(f"note: {day.bad_rows:,} bad row(s) were set aside in {place}", file=sys.stderr)
    if as_json:
        print_json(result)
    elif summary.status != "failed":
        lines = [f"  {label:<12} {text}" for label, text in _details(summary, result) if text]
        print(_headline(summary), *lines, sep="\n", flush=True)
    for alert in summary.alerts:
        print(f"warning: {alert}", file=sys.stderr)
    if summary.status == "failed":
        step = f"{summary.failed_step} failed: " if summary.failed_step and summary.exit_code != 2 else ""
        lines = (step + "\n".join(summary.reasons)).splitlines()
        lines += [f"The log is {log}"] if log and summary.exit_code == 1 else []
        print("error: " + "\n       ".join(lines), file=sys.stderr)
    elif summary.status in ("held", "waiting"):
        for reason in [*summary.reasons[:-1][:19], *summary.reasons[-1:]]:  # The last one has the remedy.
            print(f"{summary.status}: {reason}", file=sys.stderr)
    elif not as_json:
        serve = f"To serve it: clickrank serve --workdir {shlex.quote(config.workdir)}"
        print(
            serve if summary.version == 1 else "Nothing to do: servers follow the live release by themselves."
        )
    return summary.exit_code


def _headline(summary: RunSummary) -> str:
    live = (
        f"Version {summary.baseline_version} stays live." if summary.baseline_version else "Nothing is live."
    )
    why = f"by override ({summary.override})" if summary.override else "since it passed the gate"
    return {
        "released": f"Released version {summary.version} in {summary.seconds:.0f} s, {why}.",
        "unchanged": f"Unchanged: version {summary.version} was made from this data, config and code.",
        "waiting": f"Waiting for more rows. {live}",
    }.get(summary.status, f"Held back. {live}")


def _details(summary: RunSummary, result: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    if summary.status != "unchanged":
        kinds = {"train": "for training", "eval": "for evaluation", "bad": "unreadable"}
        yield "rows", ", ".join(f"{count:,} {kinds[kind]}" for kind, count in summary.rows.items() if count)
        if overall := summary.evaluation and summary.evaluation.overall:
            yield "new model", _figures(overall.candidate)
            if change := overall.auc_change:
                text = f"AUC {change.value:+.4f} ({change.low:+.4f} to {change.high:+.4f})"
                yield (
                    "against live",
                    text if change.low > 0 or change.high < 0 else "no significant change in AUC",
                )
        if summary.evaluation:
            yield "baselines", standing.who_wins(summary.evaluation.baselines)
            yield "off-policy", standing.top_pick(summary.evaluation.off_policy)
        for served in summary.served[-1:]:
            figures = _figures(served.overall.candidate)
            yield "served", figures and f"{served.period} by version {served.version}: {figures}"
    yield "learnt up to", summary.trained_through
    yield "quarantined", ", ".join(summary.quarantined)
    yield "settings", _settings(result["settings"])
    yield "model", result["model_dir"]
    yield "report", result["report"]


def _figures(scores: Scores) -> str:
    """With their margins. Empty where the rows are so few that the figures would be noise."""
    auc, loss, calibration = scores.auc, scores.log_loss, scores.calibration
    if not (auc and loss and calibration) or auc.high - auc.low > _WIDEST_AUC_INTERVAL:
        return ""
    return (
        f"AUC {auc.value:.3f} +/- {(auc.high - auc.low) / 2:.3f}, log loss {loss.value:.4f}, "
        f"calibration {calibration.value:.2f} +/- {(calibration.high - calibration.low) / 2:.2f}"
    )


def _settings(keys_by_source: dict[str, list[str]]) -> str:
    """Names the keys of each source that has few."""
    parts = [
        f"{', '.join(keys) if len(keys) <= 4 else len(keys)} from {source}"
        for source, keys in keys_by_source.items()
    ]
    return "; ".join([*parts, "the rest are defaults"])
