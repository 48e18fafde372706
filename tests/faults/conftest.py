"""Two runs that all cases share. A case copies their work folders, so that it pays for few steps."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from clickrank_app.profile.document import Profile
from clickrank_app.synth import write_logs
from tests.faults.setting import COLUMNS, Site

_SECTIONS = {"ExampleGen": ["days"], "Transform": ["counts", "transforms"], "Trainer": ["models"]}


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: a fault that is tried without --all-faults too")


def pytest_collection_modifyitems(config, items):
    here = Path(__file__).parent
    slow = [item for item in items if item.path.parent == here and not item.get_closest_marker("quick")]
    if not config.getoption("--all-faults"):
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@dataclass
class History:
    yesterday: Site
    """Version 1 is live, and a new day has arrived."""
    today: Site
    """Version 2 is live, made with no fault."""
    result: dict
    operations: dict


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    yesterday, today = (Site(tmp_path_factory.mktemp(name)) for name in ("yesterday", "today"))
    write_logs(yesterday.logs, 3000, days=3, profile=Profile(columns=COLUMNS))
    yesterday.finish(1, "--as-of", "1")
    result = today.copy_of(yesterday).finish(2)
    assert result["warm_start"]
    return History(yesterday, today, result, today.commands[-1].operations())


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    for command in site.commands:
        command.end()


@pytest.fixture
def due(site, history):
    """Makes `site` due for version 2. The store holds the results of all steps but the one named."""

    def prepare(step=None):
        site.copy_of(history.yesterday)
        for other, sections in _SECTIONS.items():
            for section in sections if other != step else []:
                place = f"store/{section}"
                shutil.copytree(history.today.work / place, site.work / place, dirs_exist_ok=True)
        return site

    return prepare


@pytest.fixture
def done(site, history):
    """`site` with version 2 live."""
    return site.copy_of(history.today)
