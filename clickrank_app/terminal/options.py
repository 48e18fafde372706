"""The options that commands share, and how results reach stdout."""

import json
import math
import sys
from typing import Annotated, Any

import typer

_CONFIG = "A YAML config file. It may also be given as --config FILE."
ConfigFile = Annotated[str | None, typer.Argument(metavar="CONFIG", help=_CONFIG)]
ConfigOption = Annotated[str | None, typer.Option("--config", metavar="FILE", help=_CONFIG)]
Data = Annotated[
    str | None, typer.Option("--data", metavar="PATH", help="A log, a glob, or a folder of logs.")
]
Preset = Annotated[str | None, typer.Option("--preset", metavar="NAME", help="The settings to start from.")]
Workdir = Annotated[
    str | None, typer.Option("--workdir", metavar="DIR", help="The work folder, which holds the releases.")
]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting. Repeatable.")
]
AsOf = Annotated[
    str | None, typer.Option("--as-of", metavar="PERIOD", help="Ignore the periods after this one.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace whatever file is at --out.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show tracebacks, and TensorFlow's and TFX's logs.")]


def print_json(value: Any) -> None:
    """Prints strict JSON, on one line unless to a terminal. A number that is not finite becomes null."""
    print(json.dumps(_finite(value), indent=2 if sys.stdout.isatty() else None, default=str), flush=True)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
