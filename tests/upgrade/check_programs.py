"""Programs written against earlier releases, on today's code. `make check-upgrade` runs this."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))


def names_listed(page):
    """Each name in code type, and each parameter of a signature as `function(parameter)`. Not commands."""
    for span in re.findall(r"`([^`\n]+)`", re.sub(r"(?s)```.*?```", "", page)):
        name, _, parameters = span.partition("(")
        if " " not in name:
            yield name
            function = name.rpartition(".")[2]
            yield from (f"{function}({word})" for word in re.findall(r"(?:^|, )(\w+)", parameters))


def names_used(source):
    nodes = list(ast.walk(ast.parse(source)))
    variables = {node.id for node in nodes if isinstance(node, ast.Name)}
    yield from variables
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]
            yield from (f"{node.module}.{alias.name}" for alias in node.names if alias.name in variables)
        elif isinstance(node, ast.Attribute):
            yield from (node.attr, ast.unparse(node))
        elif isinstance(node, ast.Call):
            yield from (f"{ast.unparse(node.func)}({keyword.arg})" for keyword in node.keywords)
        elif isinstance(node, ast.Constant):
            yield node.value


def unused(page):
    return set(names_listed(page)) - {name for path in PROGRAMS for name in names_used(path.read_text())}


def test_the_programs_import_only_what_the_manual_shows():
    manual = "".join(path.read_text() for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")])
    ours = {folder.name for folder in ROOT.iterdir() if (folder / "py.typed").exists()}
    for node in (node for path in PROGRAMS for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in ours:
            for name in (alias.name for alias in node.names):
                assert f"{node.module}.{name}" in manual or f"from {node.module} import {name}" in manual


def test_the_programs_use_every_function_for_notebooks():
    functions = set(re.findall(r"^\| `(\w+)\(", (ROOT / "docs/notebooks.md").read_text(), re.MULTILINE))
    assert functions and not unused(" ".join(f"`api.{name}`" for name in functions))


def test_the_programs_use_every_name_of_the_python_api():
    page = (ROOT / "docs/python-api.md").read_text()
    assert not unused(page), "Use these in a new program under tests/upgrade/programs, parameters by keyword."
    more = "`pipeline.local.run(config, *, twice=False)`, `pipeline.local.stop` and `colour`"
    assert unused(page + more) == {"run(twice)", "pipeline.local.stop", "colour"}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_still_works(program, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    environment.pop("TF_USE_LEGACY_KERAS", None)  # Importing clickrank set it in this process.
    subprocess.run([sys.executable, "-P", program], cwd=tmp_path, env=environment, check=True, timeout=900)
