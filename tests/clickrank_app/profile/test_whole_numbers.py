import numpy as np
import pandas as pd
import pytest

from tests.clickrank_app.profile.tables import ads, clicks_of, init, save

ROWS = 6000
rng = np.random.default_rng(0)
NUMBERED = rng.integers(0, 300, ROWS)
OWN_RATES = rng.normal(0, 1.2, 300)[NUMBERED]


def guessed(tmp_path, name, numbers, logits):
    table = pd.DataFrame({"click": clicks_of(logits - 1, rng), name: numbers, "site": "a"})
    found = init(save(table, tmp_path / "log.csv"))
    return found.kinds[name], found.warning_on(name)


@pytest.mark.parametrize("name", ["customer", "x", "size"])
def test_numbers_whose_order_says_nothing_are_ids(tmp_path, name):
    assert guessed(tmp_path, name, NUMBERED, OWN_RATES) == ("categorical", None)


@pytest.mark.parametrize(
    "logits",
    [NUMBERED / 150, ((NUMBERED - 150) / 100) ** 2, 2.0 * (NUMBERED > 70), NUMBERED / 100 + OWN_RATES / 3],
)
def test_numbers_whose_order_the_click_rate_follows_are_a_quantity(tmp_path, logits):
    assert guessed(tmp_path, "x", NUMBERED, logits) == ("dense", None)


def test_where_the_label_says_neither_init_says_so(tmp_path):
    kind, warning = guessed(tmp_path, "x", NUMBERED, np.zeros(ROWS))
    assert kind == "dense" and "unclear" in warning and "--kind x=categorical" in warning


@pytest.mark.parametrize("name", ["impressions", "x"])
@pytest.mark.parametrize("rate", [0.012, 0.05])
def test_clicks_out_of_impressions_are_named_for_what_they_are(tmp_path, name, rate):
    shown = rng.geometric(0.1, 20_000)
    table = ads(rng, 20_000).assign(age=rng.integers(18, 80, 20_000), click=rng.binomial(shown, rate))
    found = init(save(table.assign(**{name: shown}), tmp_path / "log.csv"))
    label = found.config.data.label
    assert (found.kinds[name], found.kinds["age"]) == ("weight", "dense")
    assert (label.out_of, label.threshold) == (name, None)
    assert name in next(line for line in found.text.splitlines() if "{name: click" in line)


def test_ids_are_known_by_their_names_where_the_label_says_nothing(tmp_path):
    ids = ["campaign", "advertiser", "app", "slotid", "cms_segid", "id_user", "ad_campaign", "onehot_feat3"]
    quantities = ["max_bid", "spend_per_campaign", "amount_paid"]
    log = ads(rng).assign(**{name: rng.geometric(0.02, 4000) for name in ids + quantities})
    kinds = init(save(log, tmp_path / "log.csv")).kinds
    assert [kinds[name] for name in ids + quantities] == ["categorical"] * len(ids) + ["dense"] * len(
        quantities
    )
