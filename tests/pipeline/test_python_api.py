from pathlib import Path

from examples import own_component
from tests.pipeline.small_logs import Project


def test_the_example_adds_a_component_behind_the_pusher(tmp_path):
    project = Project(tmp_path)
    project.deliver(0)
    project.deliver(1)
    assert own_component.main(str(tmp_path / "config.yaml")) == 0
    assert (Path((tmp_path / "work/announced.txt").read_text()) / "saved_model.pb").is_file()
