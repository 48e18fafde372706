"""What all commands share in the parser: their help, and the two ways to name a config file."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

from clickrank.errors import InputError

JOBS = {
    "Get started": ("init", "inspect", "synth", "doctor"),
    "Train and release": ("run", "releases", "rollback", "prune"),
    "Watch over it": ("status", "report", "accept", "quarantine"),
    "Improve the model": ("backtest", "experiment", "experiments", "tune", "adopt"),
    "Serve and score": ("serve", "score", "join"),
    "Run on Vertex AI or Kubeflow": ("compile", "submit", "schedule", "promote"),
}


class GroupedHelp(TyperGroup):
    """Lists the commands by their job."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names]
                )


class Command(TyperCommand):
    """Takes the config file as an argument or as `--config FILE`, whichever of the two it declares."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if config := next((param for param in self.params if param.name == "config_file"), None):
            args = self._as_argument(args) if config in self._arguments() else self._as_option(args)
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [param for param in self._arguments() if param.name != "config_file"]
        names = [_name(param) if param.required else f"[{_name(param)}]" for param in arguments]
        return [
            *["[CONFIG]"] * any(param.name == "config_file" for param in self.params),
            *names,
            "[OPTIONS]",
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Without Typer's notes on types and ranges."""
        rows: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        params: list[Any] = self.get_params(ctx)
        for param in params:
            if param in self._arguments() or param.name == "config_file":
                rows["Arguments"].append((_name(param), param.help or ""))
            elif record := param.get_help_record(ctx):
                value = re.search(r"<(\w+(\|\w+)+)>", record[0])
                takes = "" if param.is_flag else f" {value[1] if value else _name(param)}"
                default = (
                    "" if param.is_flag or param.default is None else f" The default is {param.default}."
                )
                note = " Required." if param.required else default
                names = " / ".join([*param.opts, *param.secondary_opts])
                rows["Options"].append((names + takes, f"{param.help or ''}{note}"))
        for title in filter(rows.get, rows):
            with formatter.section(title):
                formatter.write_dl(rows[title])

    def _arguments(self) -> list[Any]:
        return [param for param in self.params if param.param_type_name == "argument"]

    def _positions(self, args: list[str]) -> list[int]:
        """Of the words that are not an option's value."""
        params: list[Any] = [param for param in self.params if param not in self._arguments()]
        with_value = {"--config", *(name for param in params if not param.is_flag for name in param.opts)}
        found, words = [], enumerate(args)
        for at, word in words:
            found.append(at)
            if word in with_value:
                next(words, None)
        return found

    def _as_argument(self, args: list[str]) -> list[str]:
        for at in self._positions(args):
            name, _, value = args[at].partition("=")
            if name == "--config" and (value or args[at + 1 :]):
                return [*args[:at], *filter(None, [value]), *args[at + 1 :]]
        return args

    def _as_option(self, args: list[str]) -> list[str]:
        plain = [at for at in self._positions(args) if not args[at].startswith("-")]
        files = [at for at in plain if args[at].lower().endswith((".yaml", ".yml"))]
        if not (found := files or plain[: max(len(plain) - len(self._arguments()), 0)]):
            return args
        at = found[0]
        if any(args[other].partition("=")[0] == "--config" for other in self._positions(args)):
            raise InputError(f"Name one config file; received --config and {args[at]}.")
        return ["--config", args[at], *args[:at], *args[at + 1 :]]


def _name(param: Any) -> str:
    return "CONFIG" if param.name == "config_file" else (param.metavar or param.name.upper()).strip("[]")
