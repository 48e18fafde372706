import json
from pathlib import Path

import pyarrow as pa
import pytest
from IPython.core.interactiveshell import InteractiveShell

from clickrank_app import api

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook.ipynb"


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    shell, shown = InteractiveShell(user_ns=(names := {})), []
    for cell in json.loads(NOTEBOOK.read_text())["cells"]:
        if cell["cell_type"] == "code":
            (result := shell.run_cell(cell["source"])).raise_error()
            shown.append(result.result)
    _, backtest, summary, releases, scores = shown
    assert (backtest.name.tolist(), backtest.auc[0]) == (
        ["day_2"],
        pytest.approx(backtest.attrs["metrics"]["auc"]),
    )
    assert "<td>released</td>" in shell.display_formatter.format(summary)[0]["text/html"]
    assert (releases.version.tolist(), releases.auc[0]) == ([1], summary.metrics["auc"])
    assert scores.probability.between(0, 1).all() and scores.error.isna().all()

    workdir, rows = names["config"].workdir, names["rows"]
    assert (
        api.score(workdir, pa.Table.from_pandas(rows))["probability"].to_pylist()
        == scores.probability.tolist()
    )
    assert api.score(workdir, rows[::-1]).probability.sort_index().tolist() == pytest.approx(
        scores.probability.tolist()
    )
    assert list(api.served(workdir).columns) == ["name", "version", "rows", "clicks"]
