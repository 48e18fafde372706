"""The options that commands share, and how results reach stdout."""

import json
import math
import sys
from typing import Annotated, Any

import typer

ConfigFile = Annotated[
    str | None, typer.Argument(metavar="[CONFIG]", help="A YAML config.", show_default=False)
]
ConfigOption = Annotated[str | None, typer.Option("--config", metavar="FILE", help="A YAML config.")]
Data = Annotated[
    str | None, typer.Option("--data", metavar="PATH", help="A log, a glob, or a folder of days.")
]
Preset = Annotated[str | None, typer.Option("--preset", metavar="NAME", help="The settings to start from.")]
Workdir = Annotated[str | None, typer.Option("--workdir", metavar="DIR", help="The work folder.")]
Sets = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a config key.")]
AsOf = Annotated[
    str | None, typer.Option("--as-of", metavar="PERIOD", help="Take this period for the newest.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace whatever file is at --out.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show the frameworks' logs, and tracebacks.")]


def print_json(value: Any) -> None:
    """Prints strict JSON, on one line unless to a terminal. A number that is not finite becomes null."""
    print(json.dumps(_finite(value), indent=2 if sys.stdout.isatty() else None, default=str), flush=True)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
