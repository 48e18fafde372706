"""Runs a command in this process."""

import json

from typer.testing import CliRunner

from clickrank_app.cli import build_app


def clickrank(*arguments):
    """Errors that the entry point would print are raised."""
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def clickrank_json(*arguments):
    return json.loads(clickrank(*arguments, "--json").stdout)
