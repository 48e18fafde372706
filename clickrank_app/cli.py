"""The `clickrank` command: its subcommands, and how errors become messages and exit codes."""

import importlib
import signal
import sys
from typing import TYPE_CHECKING

from clickrank import __version__
from clickrank.errors import ClickrankError

if TYPE_CHECKING:
    import typer

COMMANDS = (
    "run",
    "backtest",
    "experiments",
    "tune",
    "status",
    "inspect",
    "init",
    "synth",
    "score",
    "serve",
    "join",
    "releases",
    "report",
    "vertex",
    "doctor",
)


def build_app() -> "typer.Typer":
    import typer  # Here, so that `main` hears a Ctrl-C that comes while it loads.

    from clickrank_app.terminal.parsing import Command, GroupedHelp

    app = typer.Typer(
        cls=GroupedHelp,
        help="Turn click logs into a served click-through-rate model, and keep it fresh.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    def show_version(asked: bool) -> None:
        if asked:
            print(f"clickrank {__version__}")
            raise typer.Exit

    version = typer.Option(
        False, "--version", callback=show_version, is_eager=True, help="Print the version."
    )

    @app.callback()
    def before_any_command(_version: bool = version) -> None:
        pass

    for name in COMMANDS:
        importlib.import_module(f"clickrank_app.commands.{name}").register(app)
    for group in (app, *(group.typer_instance for group in app.registered_groups)):
        for command in group.registered_commands if group else ():
            command.cls = command.cls if command.cls and issubclass(command.cls, Command) else Command
    return app


def main() -> None:
    handler = signal.getsignal(signal.SIGINT)
    if sys.argv[1:2] == ["run"]:
        # It has nothing to unwind, and an import may print a KeyboardInterrupt and then carry on.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        build_app()(prog_name="clickrank")
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if "--verbose" in sys.argv and not isinstance(error, ClickrankError):
            raise
        known = isinstance(error, ClickrankError | OSError)
        text = str(error) if known else f"{type(error).__name__}: {error}\nAdd --verbose for the traceback."
        print("error: " + text.replace("\n", "\n       "), file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, ClickrankError) else 1)
    finally:
        signal.signal(signal.SIGINT, handler)
