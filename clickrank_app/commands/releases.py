"""`clickrank releases`, `rollback` and `prune`."""

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clickrank import progress
from clickrank.errors import InputError
from clickrank_app.terminal import options

if TYPE_CHECKING:
    from clickrank.config import Config
    from clickrank.releases.ledger import Ledger
    from clickrank.releases.record import Release


def register(app: typer.Typer) -> None:
    for command in (releases, rollback, prune):
        app.command()(command)


def releases(
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """List the released versions, with their days, metrics and age."""
    from rich.console import Console
    from rich.table import Table

    _, ledger = open_work_folder(config_file, workdir, sets)
    history = ledger.releases()
    rows = [_describe(release, ledger, release is history[-1]) for release in history]
    if as_json:
        return options.print_json(rows)
    if not rows:
        return print(f"{ledger.workdir.root} has no release yet.", file=sys.stderr)
    table = Table(
        "version", "age", "trained on", "evaluated", "AUC", "log loss", "calibration", "note", box=None
    )
    for release, row in zip(history, rows, strict=True):
        days = release.train_days
        notes = [
            release.restores and f"rollback to {release.restores}",
            release.reason,
            row["pruned"] and "pruned",
        ]
        table.add_row(
            f"{release.version}{' live' * row['live']}",
            _age(row["age_seconds"]),
            " to ".join(dict.fromkeys([days[0], days[-1]]))
            if days
            else f"{release.rows.get('train', 0):,} rows",
            release.eval_day or f"{release.rows.get('eval', 0):,} rows",
            *(f"{release.metrics.get(name) or 0:.4f}" for name in ("auc", "log_loss", "calibration")),
            "; ".join(str(note) for note in notes if note),
        )
    return Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200
    ).print(table)


def rollback(
    version: Annotated[
        int | None, typer.Argument(help="The default is the release before the live one.")
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Recorded in the ledger.")] = None,
    keep_data: Annotated[
        bool, typer.Option("--keep-data", help="Quarantine nothing: the fault was not in the data.")
    ] = False,
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Make an earlier model live at once, under a new, highest version number.

    Later runs train with that model's settings again. The periods that only the withdrawn releases have
    learnt are quarantined, until you `accept` them.
    """
    from clickrank.runs.rollback import roll_back
    from clickrank.storage.locks import holding_archives

    config, ledger = open_work_folder(config_file, workdir, sets)
    with holding_archives(config.workdir), progress.listening(progress.Printer()):
        live, quarantined, notes = roll_back(
            ledger, version, reason, keep_data=keep_data, config_file=config_file
        )
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    if as_json:
        options.print_json(_describe(live, ledger, True) | {"quarantined": quarantined, "notes": notes})
    else:
        print(
            f"The model of version {live.origin} is live as version {live.version}: {ledger.model_dir(live)}"
        )


def prune(
    keep: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Earlier releases to keep (release.keep).")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    config_file: options.ConfigOption = None,
    workdir: options.Workdir = None,
    sets: options.Sets = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Remove old models and cached data, as each run does. What a rollback needs stays."""
    from clickrank.runs import pruning
    from clickrank.storage.locks import exclusive, holding_archives

    config, ledger = open_work_folder(
        config_file, workdir, [*(sets or []), *([f"release.keep={keep}"] if keep else [])]
    )
    with exclusive(config.workdir), holding_archives(config.workdir):
        pruned = pruning.prune(config, ledger, dry_run=dry_run)
    if as_json:
        return options.print_json({"removed": pruned.paths, "bytes": pruned.size, "dry_run": dry_run})
    verb = "Would remove" if dry_run else "Removed"
    return print(
        *pruned.paths, f"{verb} {len(pruned.paths)} folders, about {pruned.size / 1e6:,.0f} MB.", sep="\n"
    )


def open_work_folder(
    config_file: str | None, workdir: str | None, sets: list[str] | None
) -> tuple["Config", "Ledger"]:
    from clickrank import storage
    from clickrank.config.remembered import open_config
    from pipeline.platforms import open_platform

    config = open_config(config_file, workdir=workdir, sets=sets)
    ledger = open_platform(config).ledger()
    if not (storage.children(ledger.workdir.runs) or storage.children(ledger.workdir.ledger)):
        raise InputError(f"{config.workdir} is no work folder: nothing has run there. Pass --workdir DIR.")
    ledger.workdir.require_own()
    return config, ledger


def _describe(release: "Release", ledger: "Ledger", live: bool) -> dict[str, Any]:
    archive = ledger.archive(release)
    pruned = not (archive.has_model() or ledger.serving.has(release.version))
    return {
        **release.model_dump(mode="json", exclude={"format_version", "trained_on", "archive", "settings"}),
        "live": live,
        "pruned": pruned,
        "model_dir": None if pruned else ledger.model_dir(release),
        "checkpoint": archive.state if archive.can_continue() else None,
        "last_training_day": release.last_training_day,
        "age_seconds": round((datetime.now(UTC) - release.created).total_seconds()),
    }


def _age(seconds: int) -> str:
    unit, size = next(
        pair for pair in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)) if max(seconds, 1) >= pair[1]
    )
    return f"{seconds // size} {unit}"
