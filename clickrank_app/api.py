"""clickrank for notebooks: run, backtest, read the releases as tables, and score a table.

Each function takes a `Config`, or the path of a config file or of a work folder.
"""

import os
import tempfile
from typing import Any, TypeAlias, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from clickrank import storage
from clickrank.config import Config
from clickrank.config.remembered import open_config
from clickrank.releases.ledger import Ledger
from clickrank.runs.health import served_history
from clickrank.runs.summary import RunSummary

Source: TypeAlias = Config | str | os.PathLike[str]
Table = TypeVar("Table", pd.DataFrame, pa.Table)


def run(config: Source) -> RunSummary:
    """Runs the pipeline once, as `clickrank run` does. A held or failed run returns its summary too."""
    from pipeline import local

    return local.run(_config(config))


def backtest(config: Source, periods: int = 4) -> pd.DataFrame:
    """As `clickrank backtest`: a row for each period. `attrs["metrics"]` has the pooled figures."""
    from clickrank_app.backtesting.replay import replay
    from clickrank_app.experiments.scratch import open_scratch

    config = _config(config)
    with open_scratch(config.workdir) as scratch:
        found = replay(config, periods, scratch, lambda *_: None).result.as_json()
    table = _table(found["periods"], "name", "status", "version", "rows", "clicks")
    table.attrs["metrics"] = found["metrics"]
    return table


def releases(config: Source) -> pd.DataFrame:
    """A row for each release, oldest first, with the figures that it showed at the gate."""
    records = [dict(release) for release in Ledger(_config(config)).releases()]
    return _table(records, "version", "created", "run_id", "eval_day", "restores", "reason")


def served(config: Source) -> pd.DataFrame:
    """A row for each recent trusted period: how the model that was live scored it."""
    config = _config(config)
    records = [period.as_json() for period in served_history(config, Ledger(config))]
    return _table(records, "name", "version", "rows", "clicks")


def score(config: Source, rows: Table, version: int | None = None) -> Table:
    """As `clickrank score`, with the live release or `version`. The result is of the kind of `rows`.

    It has a row for each of `rows`, and a data frame keeps its index. A bad row has an `error` and no score.
    """
    from clickrank_app.scoring.job import plan_job, run_job

    config = _config(config)
    ledger = Ledger(config)
    release = ledger.require_live() if version is None else ledger.get(version)
    with tempfile.TemporaryDirectory(prefix="clickrank-") as folder:
        log, out = f"{folder}/rows.parquet", f"{folder}/scores.parquet"
        pq.write_table(
            rows if isinstance(rows, pa.Table) else pa.Table.from_pandas(rows, preserve_index=False), log
        )
        here = config.beam.model_validate({})  # No cluster could read this file.
        run_job(plan_job(config.model_copy(update={"beam": here}), ledger.model_dir(release), log, out))
        scores = pq.read_table(out)
    return scores if isinstance(rows, pa.Table) else scores.to_pandas().set_axis(rows.index)


def _config(source: Source) -> Config:
    if isinstance(source, Config):
        return source
    path = os.fspath(source)
    return open_config(workdir=path) if storage.children(storage.absolute(path)) else open_config(path)


def _table(records: list[dict[str, Any]], *names: str) -> pd.DataFrame:
    rows = [{name: record.get(name) for name in names} | record["metrics"] for record in records]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(names))
