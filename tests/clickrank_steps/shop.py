"""Days of a generated shop whose truth is known, and runs on them with the quick learner."""

import numpy as np
import pandas as pd

from clickrank.config import load_config
from clickrank.config.plain_yaml import dump_yaml

START = pd.Timestamp("2026-03-01")
_APPEAL = np.random.default_rng(0).normal(-2, 0.8, 60)
_KINDS = {"click": "label", "time": "time", "request": "group", "item": "categorical", "page": "categorical"}


def day(number, requests=800):
    """Requests of four rows. `truth` is each row's chance of a click, and `of_item` knows only the item."""
    rng = np.random.default_rng(number)
    item, page = rng.integers(0, len(_APPEAL), 4 * requests), rng.integers(0, 2, requests).repeat(4)
    truth = 1 / (1 + np.exp(-_APPEAL[item] - 1.6 * page + 0.8))
    seconds = np.sort(rng.integers(0, 86_400, requests)).repeat(4)
    return pd.DataFrame(
        {
            "click": (rng.random(len(item)) < truth).astype(int),
            "time": START + pd.to_timedelta(86_400 * number + seconds, "s"),
            "request": [f"r{number}-{n}" for n in np.arange(requests).repeat(4)],
            "item": item,
            "page": page,
            "truth": truth,
            "of_item": 1 / (1 + np.exp(-_APPEAL[item])),
        }
    )


def deliver(folder, number, rows):
    (folder / "logs").mkdir(exist_ok=True)
    rows.to_csv(folder / "logs" / f"{(START + pd.Timedelta(days=number)).date()}.csv", index=False)


def config_of(folder, *columns, sets=()):
    """`columns` are added to the shop's own."""
    columns = [*({"name": name, "kind": kind} for name, kind in _KINDS.items()), *columns]
    sets = [f"data.columns={dump_yaml(columns)}", "window.learn_newest=true", "counters.enabled=true", *sets]
    return load_config(data=str(folder / "logs"), workdir=str(folder / "work"), sets=sets)
