"""`clickrank synth`."""

import dataclasses
import datetime
import sys
from typing import Annotated

import typer

from clickrank_app.terminal.options import Force, Json, Verbose, print_json


def register(app: typer.Typer) -> None:
    app.command()(synth)


def synth(
    rows: Annotated[int, typer.Option(metavar="N", min=1, help="Rows to write; with --days, rows per day.")],
    out: Annotated[
        str, typer.Option(metavar="PATH", help="A file; with --days, --period or --files, a folder.")
    ],
    profile: Annotated[
        str | None, typer.Option(metavar="FILE", help="A profile from `inspect --out`, a schema, or `feed`.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Write day_0, day_1, ... with drift.")
    ] = None,
    period: Annotated[
        str | None,
        typer.Option(
            metavar="day|6h|1h", help="Write periods named like 2026-03-01T05.csv, with quiet nights."
        ),
    ] = None,
    start: Annotated[
        datetime.datetime | None,
        typer.Option(metavar="DATE", formats=["%Y-%m-%d"], help="The first day. The default is 2026-03-01."),
    ] = None,
    files: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Split the rows, or each period, into N files.")
    ] = None,
    file_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="tsv, csv (either with .gz or .zst) or parquet. The default follows the name of --out.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Chooses the rows.")] = 0,
    force: Force = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Generate click logs, Criteo-shaped by default."""
    from clickrank_app.synth import write_logs
    from clickrank_app.terminal.progress_bar import progress_bar

    with progress_bar("Writing"):
        written = write_logs(
            out,
            rows,
            seed=seed,
            days=days,
            profile=profile,
            files=files,
            file_format=file_format,
            force=force,
            period=period,
            start=start.date() if start else None,
        )
    if written.others:
        others = f"{len(written.others):,} other files, such as {written.others[0]}"
        print(f"warning: {out} also holds {others}. A run on the folder reads them too.", file=sys.stderr)
    if as_json:
        print_json(dataclasses.asdict(written))
        return
    where = written.files[0] if len(written.files) == 1 else f"{len(written.files)} files in {out}"
    print(f"Wrote {written.rows:,} rows to {where}.")
    if written.positives is not None:
        best = f" The best AUC that a model can reach is {written.best_auc:.4f}." if written.best_auc else ""
        print(f"{written.positives:,} are clicks ({written.positives / written.rows:.1%}).{best}")
