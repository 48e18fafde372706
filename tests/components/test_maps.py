import pytest

from clickrank.mapping import Stage, Threads
from clickrank.storage.workdir import Workdir
from components.beam_map import BeamMap


def write(name, folder):
    (folder / name).touch()


def count_files(number, folder):
    return number, len(list(folder.iterdir()))


@pytest.mark.parametrize("spread", [Threads(2), BeamMap(["--runner=FnApiRunner"], Workdir("unused"))])
def test_results_keep_their_order_and_follow_the_earlier_stages(spread, tmp_path):
    found = spread(count_files, range(9), tmp_path, after=[Stage(write, "abc", (tmp_path,))])
    assert found == [(number, 3) for number in range(9)]
