"""The manual's commands, configs and links are true."""

import re
import shlex
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

from clickrank.config import Config, load_config, reference
from clickrank_app.cli import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(*languages):
    pattern = re.compile(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", re.S | re.M)
    return [(page.name, text) for page in PAGES for text in pattern.findall(page.read_text())]


def command_lines():
    for page, text in blocks("sh", "bash", "console", "cron"):
        for line in re.findall(r"(?:^|bin/|\$ )clickrank ([^\n&|>]+)", text.replace("\\\n", " "), re.M):
            yield page, line


@pytest.mark.parametrize(("page", "line"), list(command_lines()))
def test_a_command_parses(page, line):
    command, words = typer.main.get_command(build_app()), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    given = command.make_context(page, words).params
    known = {key.name for key in reference.all_keys()}
    for item in given.get("sets") or []:
        key = item.partition("=")[0]
        assert any(key == name or key.startswith(name + ".") for name in known), key


@pytest.mark.parametrize(
    ("page", "text"), [b for b in blocks("yaml") if not b[1].startswith("# schema.yaml")]
)
def test_a_config_loads(page, text, tmp_path):
    (tmp_path / "config.yaml").write_text(text)
    assert load_config(str(tmp_path / "config.yaml")).format_version == Config().format_version


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text()) for page in PAGES) <= 200_000


def test_the_config_reference_is_current():
    assert (ROOT / "docs/config.md").read_text() == reference.page(), "run `make docs`"
    assert [key.name for key in reference.all_keys() if not key.meaning] == []


def test_the_help_lists_each_command_under_one_job():
    shown = CliRunner().invoke(build_app(), ["--help"]).output
    listed = re.findall(r"^  ([a-z]+)  +[A-Z]", shown.partition("Get started:")[2], re.M)
    assert sorted(listed) == sorted(typer.main.get_command(build_app()).commands)
