import ast
import re
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from clickrank.extras import MODULES
from clickrank.user_code.sources import OWN_PACKAGES
from clickrank_app.installation.diagnosis import GLIBC_BOUND
from clickrank_app.installation.pins import System, read_pins

ROOT = Path(__file__).parents[3]


def declared(name):
    [value] = [
        node.value
        for node in ast.parse((ROOT / "setup.py").read_text()).body
        if isinstance(node, ast.Assign) and node.targets[0].id == name
    ]
    return ast.literal_eval(value)


def imported_by(folders):
    names = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module.split(".")[0])
    return names - sys.stdlib_module_names - {*OWN_PACKAGES, "tests", "benchmarks", "examples"}


@pytest.mark.parametrize(
    ("glibc", "expected"),
    [((2, 35), "old-glibc"), ((2, 38), "old-glibc"), ((2, 39), "new-glibc"), ((2, 41), "new-glibc")],
)
def test_glibc_chooses_the_set(glibc, expected):
    system = System((3, 11), "Linux", "x86_64", glibc)
    assert (system.pinned_set, system.faults()) == (expected, {})


def test_the_two_sets_differ_only_in_what_needs_the_new_glibc():
    differing = read_pins("new-glibc").items() ^ read_pins("old-glibc").items()
    assert {name for name, _ in differing} == set(GLIBC_BOUND)


@pytest.mark.parametrize("name", ["new-glibc", "old-glibc"])
def test_the_pins_follow_setup_py(name):
    runtime = read_pins(name)
    for pins, needs in [(runtime, "RUNTIME"), (runtime | read_pins("dev"), "DEVELOPMENT")]:
        for need in map(Requirement, declared(needs)):
            assert need.name in pins and pins[need.name] in need.specifier, f"{need}: run `make pins`"


def test_everything_that_is_imported_is_pinned():
    owners = metadata.packages_distributions()
    runtime = read_pins("new-glibc") | {
        name: pin for extra in MODULES for name, pin in read_pins(extra).items()
    }
    for folders, pins in [(OWN_PACKAGES, runtime), (["tests", "benchmarks"], runtime | read_pins("dev"))]:
        unpinned = [
            module
            for module in imported_by(folders)
            if not any(canonicalize_name(owner) in pins for owner in owners.get(module, ()))
        ]
        assert unpinned == []


def test_every_data_file_is_of_a_kind_that_the_wheel_holds():
    files = [path for name in OWN_PACKAGES for path in (ROOT / name).rglob("*") if path.is_file()]
    data = [path for path in files if path.suffix != ".py" and "__pycache__" not in path.parts]
    assert ROOT / "clickrank/config/presets/dcn_v2.yaml" in data
    assert [path for path in data if not any(map(path.match, declared("DATA_FILES")))] == []


def test_the_image_takes_beam_and_uv_at_the_pinned_versions():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert re.findall(r"beam_python3\.11_sdk:(\S+)", dockerfile) == [read_pins("new-glibc")["apache-beam"]]
    assert re.findall(r"uv==(\S+)", dockerfile) == [read_pins("dev")["uv"]]


def test_the_tpu_set_has_one_tensorflow_and_no_tfx():
    assert {"tensorflow", "tensorflow-tpu", "tfx"} & set(read_pins("tpu")) == {"tensorflow-tpu"}
