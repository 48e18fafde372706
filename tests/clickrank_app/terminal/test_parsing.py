import re

import pytest
import typer
from typer.testing import CliRunner

from clickrank import __version__
from clickrank.errors import InputError
from clickrank_app.cli import build_app

APP = build_app()
COMMANDS = dict(typer.main.get_command(APP).commands)
COMMANDS |= {f"schedule {name}": command for name, command in COMMANDS.pop("schedule").commands.items()}
WITH_WORKDIR = [name for name, it in COMMANDS.items() if any(p.name == "workdir" for p in it.params)]


def parsed(name, *words):
    command = COMMANDS[name]
    required = [[*p.opts[: p.param_type_name == "option"], "1"] for p in command.params if p.required]
    return command.make_context(name, [*words, *(word for pair in required for word in pair)]).params


def test_version():
    assert CliRunner().invoke(APP, ["--version"]).output == f"clickrank {__version__}\n"


@pytest.mark.parametrize("name", WITH_WORKDIR)
@pytest.mark.parametrize("words", [["my.yaml"], ["--config", "my.yaml"], ["--config=my.yaml"]])
def test_every_command_with_a_work_folder_takes_the_config_file_in_either_way(name, words):
    found = parsed(name, "--workdir", "other.yaml", *words)
    assert (found["config_file"], found["workdir"]) == ("my.yaml", "other.yaml")


def test_the_config_file_is_told_from_other_arguments():
    for words in (["3", "my.yaml"], ["my.yaml", "3"], ["my.json", "3"]):
        assert parsed("rollback", *words)["version"] == 3
    assert parsed("rollback", "3", "--reason", "my.yaml")["config_file"] is None
    assert parsed("status", "settings")["config_file"] == "settings"
    with pytest.raises(InputError, match="Name one config file"):
        parsed("status", "a.yaml", "--config", "b.yaml")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_no_parser_debris(name):
    shown = CliRunner().invoke(APP, [*name.split(), "--help"]).output
    assert "--help" in shown and not re.findall(
        r"<[\w| ]+>|\[\[|<=x|x>=|\[default|\[required|\{[A-Z]+\}", shown
    )
