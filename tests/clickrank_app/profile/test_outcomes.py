import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from clickrank.config.load import load_config
from clickrank.errors import DataError
from clickrank_app.profile.label_rates import held_out_counts, held_out_score
from tests.clickrank_app.profile.in_process import clickrank, clickrank_json
from tests.clickrank_app.profile.tables import ads, clicks_of, init, save

rng = np.random.default_rng(0)
LOG = ads(rng)
ROWS, CLICK = len(LOG), LOG.click.to_numpy()


def some(share):
    return rng.random(ROWS) < share


OUTCOMES = {
    "the opposite": 1 - CLICK,
    "the opposite, with noise": np.where(some(0.01), CLICK, 1 - CLICK),
    "zero without a click": CLICK * rng.integers(500, 60_000, ROWS),
    "short without a click": np.where(CLICK, rng.uniform(6, 90, ROWS), rng.uniform(0, 7, ROWS)),
    "a rare conversion": CLICK * some(0.03),
    "a conversion's value": CLICK * some(0.1) * rng.lognormal(3, 1, ROWS),
    "a page that only clicks have": np.where(CLICK * some(0.4), rng.integers(0, 900, ROWS).astype(str), ""),
    "a list that only clicks have": np.where(CLICK * some(0.4), rng.choice(["a|b", "b|c|d", "a"], ROWS), ""),
    "lost by most clicks": np.where(CLICK * some(0.6), np.nan, rng.normal(size=ROWS)),
    "lost by most other rows": np.where((1 - CLICK) * some(0.6), np.nan, rng.normal(size=ROWS)),
    "one event among several": np.where(CLICK * some(0.5), "cart", rng.choice(["a", "b", "c"], ROWS)),
}


@pytest.mark.parametrize("case", OUTCOMES)
def test_an_outcome_is_left_out_whatever_it_is_called(tmp_path, case):
    found = init(save(LOG.assign(x=OUTCOMES[case]), tmp_path / "log.csv"))
    assert found.kinds == {"click": "label", "ad": "categorical", "price": "dense", "x": "ignore"}
    assert "left out as an outcome" in found.warning_on("x") and "--kind x=" in found.warning_on("x")
    assert "left out as an outcome" in next(line for line in found.text.splitlines() if "name: x" in line)


def test_a_conversion_is_named_as_a_second_label_and_one_setting_brings_it_back(tmp_path):
    log = save(LOG.assign(sold=CLICK * some(0.3)), tmp_path / "log.csv")
    assert "add --label click --label sold" in clickrank("init", log, "--out", tmp_path / "first.yaml").stderr
    edited = (tmp_path / "first.yaml").read_text().replace("sold, kind: ignore", "sold, kind: categorical")
    (tmp_path / "first.yaml").write_text(edited)
    found = init(log, "--kind", "sold=categorical")
    assert found.config.data == load_config(str(tmp_path / "first.yaml")).data
    assert found.kinds["sold"] == "categorical" and found.warning_on("sold").startswith("sold: kept")


def test_a_log_that_is_sorted_by_its_label_shows_its_outcome(tmp_path):
    table = LOG.assign(x=CLICK * some(0.3)).sort_values("click")
    assert [it.name for it in init(save(table, tmp_path / "log.csv")).config.data.inputs] == ["ad", "price"]


@pytest.mark.parametrize("base", [-5, -2, 0, 2])
def test_a_strong_feature_is_kept(tmp_path, base):
    table, score = ads(rng, 20_000), rng.normal(size=20_000)
    table = table.assign(score=score, click=clicks_of(base + 3 * score, rng))
    assert 0.9 < roc_auc_score(table.click, score) < 0.97
    assert init(save(table, tmp_path / "log.csv")).kinds["score"] == "dense"


HONEST = {
    "nearly one row a value": [f"u{n}" for n in rng.integers(0, 6 * ROWS, ROWS)],
    "rare tokens": [f"t{n}" for n in rng.zipf(1.3, ROWS)],
    "users who click on everything": np.where(
        CLICK * some(0.3), "bot", rng.integers(0, 400, ROWS).astype(str)
    ),
    "a slot that is never clicked": np.where((1 - CLICK) * some(0.5), "footer", "top"),
    "a flag on three clicks": np.isin(np.arange(ROWS), np.flatnonzero(CLICK)[:3]),
    "missing more often on clicks": np.where(some(0.1 + 0.4 * CLICK), np.nan, rng.normal(size=ROWS)),
}


@pytest.mark.parametrize("case", HONEST)
def test_chance_and_honest_patterns_are_no_outcome(tmp_path, case):
    found = init(save(LOG.assign(x=HONEST[case]), tmp_path / "log.csv"))
    assert found.kinds["x"] in ("categorical", "dense") and not found.warnings


def test_a_name_counts_only_with_the_data_behind_it(tmp_path):
    tied = some(0.02 + 0.1 * CLICK)
    table = LOG.assign(is_like=tied, is_member=tied, shared=some(0.1), avg_watch_time=rng.normal(CLICK))
    found = init(save(table.assign(dwell_time=table.avg_watch_time), tmp_path / "log.csv"))
    assert [name for name, kind in found.kinds.items() if kind == "ignore"] == ["is_like", "dwell_time"]
    assert [it.partition(",")[0] for it in found.warnings if "kept" in it] == ["shared: kept"]


def test_a_leak_in_a_few_periods_is_their_fault_and_not_the_columns(tmp_path):
    for day in range(5):
        table = ads(rng, 2000)
        table["price"] = table.price.where((table.click == 0) | (day < 4))
        save(table, tmp_path / "logs" / f"day_{day}.csv")
    found = init(tmp_path / "logs")
    assert found.kinds["price"] == "dense" and "only in some periods" in found.warning_on("price")


def test_the_held_out_auc_is_that_of_the_other_halfs_rates():
    cells = LOG.ad.factorize()[0]
    rows, clicked = held_out_counts(cells, CLICK)
    expected = roc_auc_score(CLICK, (clicked + 2 * CLICK.mean()) / (rows + 2))
    assert held_out_score(cells, CLICK).auc == pytest.approx(expected)
    assert held_out_score(np.arange(ROWS), CLICK).auc == 0.5


def test_kuairand_loses_its_outcomes_and_nothing_else(real_data, tmp_path):
    log = real_data / "kuairand_14_days.parquet"
    kinds = clickrank_json("init", log, "--label", "is_click", "--out", tmp_path / "config.yaml")["columns"]
    left_out = [name for name, kind in kinds.items() if kind in ("ignore", "key", "group")]
    assert left_out == ["date", "long_view", "is_like", "is_profile_enter", "play_time_ms"]
    time = load_config(str(tmp_path / "config.yaml")).data.time
    assert (time.name, time.zone) == ("time_ms", "Etc/GMT-8")


@pytest.mark.parametrize("name", ["criteo_terabyte_10k.tsv.gz", "avazu_10k.csv.gz", "movielens_200.csv"])
def test_public_logs_lose_no_column(real_data, tmp_path, name):
    found = clickrank_json("init", real_data / name, "--out", tmp_path / "config.yaml")
    assert "ignore" not in found["columns"].values()
    assert not [it for it in found["warnings"] if "outcome" in it]


def test_a_label_that_is_blank_in_place_of_zero_is_refused(tmp_path):
    log = LOG.assign(buy=np.where(LOG.click * (np.arange(len(LOG)) % 2), 1, np.nan))
    with pytest.raises(DataError, match="a blank is unknown"):
        init(save(log, tmp_path / "log.csv"), "--label", "click", "--label", "buy")
