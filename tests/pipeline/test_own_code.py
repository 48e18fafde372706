"""The examples with a user's model, preprocessing, gate and component, run locally and compiled."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from clickrank.config import load_config
from clickrank.releases.ledger import Ledger
from pipeline.local import run
from pipeline.runners.vertex.compiler import compile_spec
from tests.cloud.task_runner import run_spec
from tests.pipeline.small_logs import CONFIG, Project

EXAMPLES = Path(__file__).parents[2] / "examples"
CODE = """
code:
  model: own_model.py:network
  preprocessing: own_preprocessing.py:preprocessing_fn
  derived: [{name: price_over_mean, kind: dense}, {name: tag_count, kind: categorical}]
  metrics: {brier: own_gate.brier}
  gate_rules: [own_gate.py:brier_must_not_rise]
  components: [own_gate.py:size_limit]
"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    project = Project(folder := tmp_path_factory.mktemp("own"))
    (folder / "config.yaml").write_text(CONFIG + CODE)
    for path in EXAMPLES.glob("own_*.py"):
        shutil.copy(path, folder)
    for day in range(3):
        project.deliver(day)

    def config(**options):
        return load_config(str(folder / "config.yaml"), **options)

    spec = compile_spec(compiled := config(workdir=str(folder / "compiled")))
    runs = [run(config(as_of=day)) for day in ("1", "2")]
    assert [summary.status for summary in runs] == ["released"] * 2, [summary.reasons for summary in runs]
    return SimpleNamespace(
        folder=folder, config=config, runs=runs, spec=spec, compiled=compiled, project=project
    )


def test_the_second_day_continues_the_users_network_and_has_the_users_figures(own):
    second = own.runs[1]
    assert second.warm_start and second.metrics["auc"] > 0.7
    assert 0.1 < second.metrics["brier"] < 0.25 and "brier" in second.evaluation.overall.live.own
    assert "code.brier_must_not_rise" in [check.name for check in second.gate]


def test_analyzers_see_real_rows_and_the_export_derives_the_columns(own):
    import pandas as pd

    from clickrank_app import api

    derived = [pd.read_parquet(path) for path in (own.folder / "work/store/days").glob("*/sample.parquet")]
    means = sorted(rows.price_over_mean.mean() for rows in derived if "tag_count" in rows)
    # The mean is that of the first day. The second keeps it, and has prices of its own.
    assert min(abs(mean - 1) for mean in means) < 1e-3 and means == pytest.approx([1] * len(means), abs=0.15)
    rows = pd.read_csv(next((own.folder / "logs").iterdir()))[:50]
    scores = [
        api.score(own.config(), table).probability
        for table in (rows, rows.assign(site=rows.site.str.upper()))
    ]
    assert scores[0].std() > 0.05 and scores[1].tolist() == scores[0].tolist()


def test_the_compiled_spec_gives_equal_scores_without_the_users_files(own, tmp_path):
    for path in (files := list(own.folder.glob("own_*.py"))):
        path.rename(path.with_suffix(".away"))
    try:
        for day in ("1", "2"):
            run_spec(own.spec, f"day-{day}", tmp_path, as_of=day)
    finally:
        for path in files:
            path.with_suffix(".away").rename(path)
    released = [release.metrics for release in Ledger(own.compiled).releases()]
    assert released == [pytest.approx(summary.metrics, abs=1e-6) for summary in own.runs]


def test_status_and_score_run_none_of_the_users_code(own, tmp_path):
    shutil.copytree(own.folder / "work", tmp_path / "work")
    program = (
        "import sys; from clickrank_app import api; import pandas as pd\n"
        "rows = pd.read_csv(sys.argv[2])[:3]; api.releases(sys.argv[1]); api.score(sys.argv[1], rows)\n"
        "print([name for name in sys.modules if 'user_code_' in name or name.startswith('own_')])"
    )
    arguments = [tmp_path / "work", next((own.folder / "logs").iterdir())]
    ended = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert ended.stdout.strip() == "[]", ended.stderr


def test_an_edit_trains_again_without_parsing_and_a_component_can_veto(own):
    edit(own.folder / "own_model.py", "Dense(16", "Dense(24")
    edit(own.folder / "own_gate.py", "50_000_000", "1000")
    summary = run(
        own.config(sets=["gate={max_auc_drop: 0.1, max_log_loss_rise: 0.2, max_possible_log_loss_rise: 1}"])
    )
    assert (summary.status, summary.warm_start) == ("held", False)
    assert "check_size did not bless the model. It takes" in summary.reasons[0]
    assert not any(day.parsed for day in summary.days) and "Trainer" not in summary.reused
    assert Ledger(own.config()).live().version == 2
