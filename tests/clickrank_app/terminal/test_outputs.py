import gzip
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clickrank.errors import InputError
from clickrank_app.scoring.output import check_target, output_schema, writing
from clickrank_app.synth import write_logs
from tests.clickrank_app.commands.test_report import with_two_runs
from tests.clickrank_app.profile.in_process import clickrank
from tests.clickrank_app.synth.test_logs import SMALL

REAL_LOG = b"click,probability,site\n1,0.5,a\n"
USERS_FILES = [
    REAL_LOG,
    gzip.compress(REAL_LOG)[:-9],
    b"<!DOCTYPE html>\n<title>Mine</title>",
    b'{"columns": {}}',
]


@pytest.fixture(params=["report", "inspect", "synth", "init"])
def command(request, tmp_path):
    if request.param == "report":
        return ["report", "--workdir", with_two_runs(str(tmp_path / "work")).root]
    if request.param == "synth":
        return ["synth", "--rows", 5]
    (tmp_path / "log.csv").write_text("click,site\n" + "1,a\n0,b\n" * 5)
    return [request.param, tmp_path / "log.csv"]


def test_only_force_replaces_a_file_of_the_user(command, tmp_path):
    out = tmp_path / "out"
    for content in USERS_FILES:
        out.write_bytes(content)
        with pytest.raises(InputError, match="--force"):
            clickrank(*command, "--out", out)
        assert out.read_bytes() == content
    clickrank(*command, "--out", out, "--force")
    assert out.read_bytes() not in USERS_FILES


def test_an_empty_file_and_the_earlier_output_are_replaced(command, tmp_path):
    (out := tmp_path / "out").touch()
    clickrank(*command, "--out", out)
    assert out.read_bytes()
    if command[0] != "init":
        before = out.stat().st_ino
        clickrank(*command, "--out", out)
        assert out.stat().st_ino != before


@pytest.mark.parametrize("place", ["ledger/x", "releases/run-1/model/x", "store/days/x"])
def test_nothing_is_written_among_what_a_work_folder_keeps(tmp_path, place):
    check_target(str(tmp_path / place), [])
    for folder in ("runs", "store"):
        (tmp_path / folder).mkdir()
    with pytest.raises(InputError, match="inside a work folder"):
        check_target(str(tmp_path / place), [])
    check_target(str(tmp_path / "scores.csv"), [])


@pytest.mark.parametrize("name", ["scores.csv", "scores.csv.gz", "scores.parquet"])
def test_scores_replace_only_scores(tmp_path, name):
    out = tmp_path / name
    for keys in ([], ["id", "a,b"]):
        with writing(str(out), output_schema(keys)):
            pass
        check_target(str(out), [])
    pq.write_table(pa.table({"click": [1]}), out)
    for content in (out.read_bytes(), *USERS_FILES):
        out.write_bytes(content)
        with pytest.raises(InputError, match="--force"):
            check_target(str(out), [])
    check_target(str(out), [], force=True)
    with pytest.raises(InputError, match="among the files"):
        check_target(str(out), [str(out)], force=True)


def test_a_real_day_stops_synth_before_it_writes_any(tmp_path):
    write_logs(tmp_path, 20, days=2, profile=SMALL)
    (tmp_path / "day_0").unlink()
    (tmp_path / "day_1").write_bytes(REAL_LOG)  # In place, so the file keeps its attributes.
    with pytest.raises(InputError, match=r"day_1 exists.*--force"):
        write_logs(tmp_path, 20, days=2, profile=SMALL)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [REAL_LOG]


@pytest.mark.parametrize("file_format", ["tsv", "csv.gz", "tsv.zst", "parquet"])
def test_synth_knows_an_unmarked_file_by_its_bytes(tmp_path, file_format):
    options = {"days": 2, "files": 2, "profile": SMALL, "file_format": file_format}
    last = write_logs(tmp_path / "logs", 20, **options).files[-1]

    def unmark(extra=b""):
        shutil.copyfile(last, tmp_path / "copy")
        with open(tmp_path / "copy", "ab") as copy:
            copy.write(extra)
        os.replace(tmp_path / "copy", last)

    unmark()
    with pytest.raises(InputError, match="--force"):
        write_logs(tmp_path / "logs", 20, seed=1, **options)
    assert write_logs(tmp_path / "logs", 20, **options).files[-1] == last
    unmark(b"a row of mine\n")
    with pytest.raises(InputError, match="--force"):
        write_logs(tmp_path / "logs", 20, **options)
