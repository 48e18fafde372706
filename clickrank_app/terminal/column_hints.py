"""The options with which `inspect` and `init` are told about a log's columns."""

import math
import sys
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from clickrank.errors import InputError

if TYPE_CHECKING:
    from clickrank_app.profile.columns import Hints

Label = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="NAME", help="The label column, where it cannot be told. Repeat it for more."
    ),
]
Threshold = Annotated[
    float | None, typer.Option("--threshold", metavar="X", help="A label at or above this is a click.")
]
Kinds = Annotated[
    list[str] | None,
    typer.Option("--kind", metavar="NAME=KIND", help="A column's kind, in place of the guess."),
]


def parse_hints(labels: list[str] | None, threshold: float | None, kinds: list[str] | None) -> "Hints":
    from clickrank.schema.columns import Kind
    from clickrank_app.profile.columns import Hints

    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be a finite number; received {threshold}.")
    chosen: dict[str, Any] = {}
    for item in kinds or ():
        name, _, kind = item.rpartition("=")
        if not name or kind not in get_args(Kind):
            raise InputError(f"--kind {item}: expected NAME=KIND, with one of: {', '.join(get_args(Kind))}.")
        chosen[name] = kind
    further: dict[str, Any] = dict.fromkeys((labels or [])[1:], "label")
    return Hints(labels[0] if labels else None, threshold, further | chosen)


def tell(prefix: str, lines: list[str]) -> None:
    from clickrank_app.terminal.profile_table import visible

    for line in lines:
        print(f"{prefix}: {visible(line)}", file=sys.stderr)
