"""`clickrank join`: labels the server's logged requests with click events."""

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from clickrank.errors import InputError
from clickrank_app.terminal import options

if TYPE_CHECKING:
    from clickrank_app.joining.job import Totals
    from clickrank_app.joining.plan import JoinPlan


def register(app: typer.Typer) -> None:
    app.command()(join)


def join(
    out: Annotated[str, typer.Option(metavar="FOLDER", help="Where the labelled periods go.")],
    clicks: Annotated[
        str | None, typer.Option(metavar="PATH", help="A log of clicks. By default, the server's :feedback.")
    ] = None,
    shown: Annotated[
        str | None, typer.Option(metavar="PATH", help="The impressions. Only these rows are labelled.")
    ] = None,
    all_shown: Annotated[
        bool, typer.Option("--all-shown", help="Requests without top_k showed every row.")
    ] = False,
    max_late: Annotated[
        float, typer.Option(metavar="FRACTION", min=0, max=1, help="Stop if more of the clicks came late.")
    ] = 0.1,
    keys: Annotated[
        list[str] | None,
        typer.Option(
            "--key", metavar="NAME", help="Match by this column. Repeatable. By default, all shared ids."
        ),
    ] = None,
    time: Annotated[str | None, typer.Option(metavar="NAME", help="The clicks' column of times.")] = None,
    requests: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="The request log. By default, the server's.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Take both logs as complete up to this ISO time.")
    ] = None,
    workdir: options.Workdir = None,
    config_file: options.ConfigOption = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Label the server's logged requests with click events, as periods to train on."""
    from clickrank.config.remembered import open_config
    from clickrank_app.joining.plan import plan_join
    from clickrank_app.terminal.quiet import framework_noise_to, loading_frameworks

    config = open_config(config_file, workdir=workdir, sets=sets)
    plan = plan_join(
        config,
        clicks,
        out,
        shown=shown,
        all_shown=all_shown,
        max_late=max_late,
        requests=requests,
        keys=keys or (),
        time_column=time,
        until=_moment(until) if until else None,
    )
    with framework_noise_to(None, verbose):
        with loading_frameworks():
            from clickrank_app.joining.job import OUTCOMES, run_join
            from pipeline.platforms import open_platform

        totals = run_join(plan, open_platform(config).beam_args())
    counts = {name: totals.counts[name] for name in OUTCOMES}
    warnings = [*plan.warnings, *_warnings(plan, totals)]
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        periods = [period.model_dump() for period in totals.periods]
        found: dict[str, object] = {"keys": _keys(plan), "clicks": totals.counts["clicks"], **counts}
        found["shown"] = {name: totals.shown[name] for name in OUTCOMES} if plan.shown else None
        options.print_json({**found, "periods": periods, "warnings": warnings})
    else:
        _print(plan, totals, counts)


def _keys(plan: "JoinPlan") -> list[str]:
    return list(dict.fromkeys(key for log in plan.clicks for key in log.keys))


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"--until takes an ISO time, such as 2026-03-02T06:00Z; received {text!r}."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _warnings(plan: "JoinPlan", totals: "Totals") -> list[str]:
    counts, warnings = totals.counts, []
    if bad := counts["bad"] + totals.shown["bad"]:
        warnings.append(f"{bad:,} events are bad and were left out, such as {totals.first_bad}.")
    if counts["tied"]:
        warnings.append(f"{counts['tied']:,} clicks match several rows of a request. The first got each.")
    for bit, label in enumerate(plan.config.data.labels):
        if bit and not totals.known >> bit & 1:
            warnings.append(f"No event has {label.name}, so that label is written as missing.")
    return warnings


def _print(plan: "JoinPlan", totals: "Totals", counts: dict[str, int]) -> None:
    always = ("matched", "repeated", "late", "unmatched")
    outcomes = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name in always)
    print(f"{totals.counts['clicks']:,} clicks, by {' and '.join(_keys(plan))}: {outcomes}.")
    if plan.shown:
        found = ", ".join(f"{totals.shown[name]:,} {name}" for name in counts if totals.shown[name])
        print(f"{totals.shown['clicks']:,} impressions: {found}.")
    for period, result in zip(plan.periods, totals.periods, strict=True):
        if result.status == "written":
            print(f"Wrote {period.target}: {result.rows:,} rows, {result.clicks:,} clicks.")
        elif result.reason:
            print(f"{period.name} waits: {result.reason}.")
        elif result.status == "waiting":
            due = datetime.fromtimestamp(period.complete_at / 1000, UTC).strftime("%Y-%m-%dT%H:%MZ")
            reason = (
                f"clicks can come until {due}"
                if period.complete_at > plan.until
                else "the events end before it"
            )
            print(f"{period.name} waits: {reason}. To write it as it is, pass --until {due}.")
    if unchanged := sum(result.status == "unchanged" for result in totals.periods):
        print(f"{unchanged:,} period(s) are unchanged.")
