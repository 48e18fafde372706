"""Odd periods, day by day, with the quick model behind the real plan, checks, gate and ledger."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

from clickrank.config import load_config
from clickrank.config.remembered import remember
from clickrank.runs import announcement
from clickrank.runs.overruling import overrule
from tests.clickrank_steps.scripted import COLUMNS, HARMFUL, Life, csv
from tests.command import clickrank

BOTH_MODES = pytest.mark.parametrize(
    "newest", ["true", "false"], ids=["learns the newest", "first release's way"]
)


@pytest.fixture
def life(tmp_path):
    def begin(*sets, days=3, **world):
        """Day 0 to day `days` have arrived, and the last run has released."""
        life = Life(tmp_path, 1, sets=sets, **world)
        for day in range(days + 1):
            life.good_day()
            if day >= days - 1 > 0:
                assert (summary := life.run()).status == "released", summary.reasons
        return life

    return begin


def spoil(life, name):
    life.deliver(HARMFUL[name](life.next_rows(), life.last_good, life.random))
    return life.run()


def learnt(life):
    return [int(item.day[4:]) for item in life.ledger.live().trained_on]


@BOTH_MODES
def test_a_shuffled_day_never_trains_and_the_next_releases(life, newest):
    life = life(f"window.learn_newest={newest}")
    held = spoil(life, "shuffled labels")
    assert (held.status, held.exit_code, list(held.quarantined)) == ("held", 3, ["day_4"])
    assert "the live model's AUC on it is 0." in " ".join(held.reasons)
    assert "clickrank accept day_4" in held.reasons[-1]
    assert life.run().status == "held"
    summary = life.clean_day()
    assert (summary.status, summary.reasons, list(summary.quarantined)) == ("released", [], ["day_4"])
    assert life.clean_day().status == "released"
    assert 4 not in learnt(life)
    assert 5 in learnt(life)


@BOTH_MODES
def test_a_sale_day_is_no_fault(life, newest):
    life = life(f"window.learn_newest={newest}")
    life.deliver({".csv": csv(pd.concat([life.next_rows(), life.world.draw(12_000)]))})
    assert [life.run().status, life.clean_day().status] == ["released"] * 2


def test_a_leak_is_named_and_never_becomes_normal(life):
    life = life()
    for day in range(4, 9):
        summary = spoil(life, "leak in a missing value")
        assert summary.status == "held"
        assert any(f"day_{day}, column price" in text and "leak" in text for text in summary.reasons)
    assert "The last 5 runs released nothing" in summary.alerts[0]
    assert (life.clean_day().status, learnt(life)) == ("released", [3, 9])


@pytest.mark.parametrize(
    "name", ["yesterday again, gzipped", "yesterday again, reordered", "cumulative export"]
)
def test_a_repeat_is_found_by_its_rows(life, name):
    summary = spoil(life(), name)
    assert summary.status == "held"
    assert "of its rows repeat day_3" in " ".join(summary.reasons)


def test_a_copy_of_a_file_counts_once(life):
    life = life()
    rows = life.next_rows()
    life.deliver({".csv": csv(rows), " (1).csv": csv(rows)})
    summary = life.run()
    assert sum(day.rows for day in summary.days if day.name == "day_4") == len(rows)
    assert "day_4 (1).csv is a copy of" in summary.notes[0]


def test_cumulative_noise_is_never_released_and_the_overlap_is_named(tmp_path):
    life, random = Life(tmp_path, 0), np.random.default_rng(0)
    noise = life.world.draw(3000).assign(click=(random.random(3000) < 0.27).astype(int), price=1, country="c")
    noise["ad"] = random.integers(0, 700, 3000)
    for rows in (2000, 2500, 3000):
        life.next_rows()
        life.deliver({".csv": csv(noise.head(rows))})
        summary = life.run()
        assert summary.status == "held"
    assert all("of its rows repeat day_" in " ".join(summary.quarantined[day]) for day in ("day_1", "day_2"))


@pytest.mark.parametrize("odd", [0, 2, 4])
def test_a_first_run_blames_the_odd_period_wherever_it_stands(tmp_path, odd):
    life = Life(tmp_path, 0)
    for day in range(5):
        life.good_day()
        if day == odd:
            life.deliver(HARMFUL["shuffled labels"](life.last_good, None, life.random))
    summary = life.run()
    assert (summary.status, list(summary.quarantined)) == ("released", [f"day_{odd}"])


def test_a_corrected_export_is_judged_anew(life):
    life = life()
    assert spoil(life, "cut-off archive").status == "held"
    life.deliver({".csv": csv(life.world.day(4))})
    summary = life.run()
    assert (summary.status, summary.quarantined, summary.trained_through) == ("released", {}, "day_4")


@pytest.mark.parametrize("change", ["new country", "other click rate"])
def test_a_lasting_change_becomes_the_new_normal(life, change):
    life = life()
    life.world.change_for_good(change)
    summaries = [life.clean_day() for _ in range(4)]
    assert [summary.status for summary in summaries] == ["held", "held", "released", "released"]
    assert "day_4 to day_6 agree, so they are the new normal" in summaries[2].notes[0]
    assert learnt(life) == list(range(1, 8))


def test_a_limit_of_the_users_wins_over_what_is_learnt(life):
    life = life("checks.max_click_rate_ratio=1.3")
    life.world.change_for_good("other click rate")
    assert {life.clean_day().status for _ in range(4)} == {"held"}


def test_the_first_releases_defaults_are_no_choice_of_the_users(tmp_path):
    limits = "checks:\n  max_volume_ratio: 3.0\n  max_drift: 0.2\n"
    (tmp_path / "config.yaml").write_text(f"format_version: 1\nname: a\npreset: dcn\nworkdir: .\n{limits}")
    (tmp_path / "own.yaml").write_text(f"format_version: 1\n{limits}")
    stored, own = (load_config(str(tmp_path / name)).checks for name in ("config.yaml", "own.yaml"))
    assert (stored.max_volume_ratio, stored.max_drift, own.max_volume_ratio) == ("auto", 0.2, 3)


def test_quiet_weekends_are_learnt(tmp_path):
    life, held = Life(tmp_path, 0), []
    for day in range(23):
        rows = life.next_rows()
        life.deliver({".csv": csv(rows[: len(rows) // 3] if day % 7 == 5 else rows)})
        held += [day] * (life.run().status == "held")
    assert held == [5, 12]


def test_accept_and_quarantine_overrule_a_verdict(life):
    life = life()
    remember(life.config)

    def command(*words, expect=0):
        return json.loads(clickrank(*words, "--workdir", life.config.workdir, "--json", expect=expect).stdout)

    assert spoil(life, "price in cents").status == "held"
    assert command("status", expect=3)["quarantined"] == ["day_4"]
    assert command("accept", "4", "--reason", "prices are in cents now")["periods"] == ["day_4"]
    assert (life.run().status, learnt(life)) == ("released", [0, 1, 2, 3, 4])

    assert command("quarantine", "day_4", "--reason", "they were not")["learnt"]
    summary = life.run()
    assert (summary.status, learnt(life)) == ("released", [0, 1, 2, 3]), summary.reasons
    assert "This run warm-starts from version 2." in summary.notes
    status = command("status")
    assert status["quarantine_reasons"] == {"day_4": ["day_4 was quarantined: they were not"]}
    assert (status["version"], status["trained_through"], status["alerts"]) == (4, "day_3", [])
    assert [life.run().status, life.clean_day().status] == ["unchanged", "released"]
    assert (
        "There is no period day_77"
        in clickrank("accept", "day_77", "--reason", "x", "--workdir", life.config.workdir, expect=2).stderr
    )


@BOTH_MODES
def test_quarantining_an_earlier_period_goes_on_from_before_it(life, newest):
    life = life(f"window.learn_newest={newest}")
    for _ in range(3):
        life.clean_day()
    overrule(life.config, life.ledger, "day_4", False, "bots")
    summary = life.run()
    assert (summary.status, summary.warm_start) == ("released", True), summary.reasons
    assert learnt(life) == [0, 1, 2, 3, 5, 6][: 6 if newest == "true" else 5]


def test_late_clicks_wait_and_a_period_that_comes_again_counts_once(life):
    life = life("window.label_delay=6h")
    complete = life.next_rows()
    life.deliver(
        {".csv": csv(complete.assign(click=complete.click * (life.random.random(len(complete)) < 0.8)))}
    )
    assert life.run().trained_through == "day_3"
    life.deliver({".csv.gz": gzip.compress(csv(complete))})
    summary = life.clean_day()
    assert sum(day.clicks for day in summary.days if day.name == "day_4") == complete.click.sum()

    life.deliver(
        {".csv": csv(complete.assign(click=complete.click | (life.random.random(len(complete)) < 0.01)))}, 4
    )
    again = life.run()
    assert (again.status, learnt(life)) == ("released", [0, 1, 2, 3, 4])
    assert "since day_4 was exported again" in again.notes[0]


def test_rows_that_come_by_request_and_ids_that_turn_over_hold_nothing(tmp_path):
    columns = [*COLUMNS, {"name": "user", "kind": "categorical"}, {"name": "item", "kind": "categorical"}]
    life = Life(tmp_path, 0, sets=[f"data.columns={columns}"], rows=7000)
    for day in range(7):
        rows = life.next_rows()
        users = np.repeat(life.random.integers(0, 20_000, len(rows)), 5)[: len(rows)]
        items = 100 * day + np.sort(life.random.integers(0, 130, len(rows)))
        life.deliver({".csv": csv(rows.assign(user=users, item=items))})
        assert life.run().quarantined == {}


@BOTH_MODES
def test_where_clicks_are_rare_the_evidence_is_pooled(tmp_path, newest):
    life = Life(tmp_path, 1, sets=[f"window.learn_newest={newest}"], rows=40_000, bias=-6.4)
    life.world.ads *= 1.6
    for _ in range(7):
        life.good_day()
    summaries = [life.clean_day() for _ in range(4)]
    assert [summary.status for summary in summaries] == ["released"] * 4, [s.reasons for s in summaries]
    newest_clicks = sum(
        day.clicks for day in summaries[-1].days if day.name == "day_10" and day.role == "eval"
    )
    assert summaries[-1].evaluation.overall.clicks > 1.5 * newest_clicks


def test_too_few_rows_to_judge_wait_for_the_next_run(life):
    life = life("gate.min_rows=1000")
    life.config = life.config.model_copy(
        update={"gate": life.config.gate.model_copy(update={"min_rows": 10**6})}
    )
    summary = life.clean_day()
    assert (summary.status, summary.exit_code) == ("waiting", 0)
    life.config = life.config.model_copy(
        update={"gate": life.config.gate.model_copy(update={"min_rows": 100})}
    )
    summary = life.clean_day()
    assert (summary.status, learnt(life)[-2:]) == ("released", [4, 5])
    result = announcement.result_of(summary, life.config)
    assert [(served["name"], served["version"]) for served in result["served"]] == [("day_5", 2)]
    assert (result["trained_through"], result["labels"]) == ("day_5", {"click": result["metrics"]})


@BOTH_MODES
def test_a_column_that_older_periods_lack_is_no_fault_in_the_first_that_has_it(tmp_path, newest):
    life = Life(tmp_path, 0, sets=[f"window.learn_newest={newest}"])
    for _ in range(4):
        life.deliver({".csv": csv(life.next_rows().drop(columns="site"))})
    for _ in range(2):
        summary = life.clean_day()
        assert (summary.status, summary.quarantined) == ("released", {})
    assert "The column site is not in the files of day_0 to day_3" in " ".join(summary.notes)


@pytest.mark.parametrize("seed", range(28))
def test_labels_that_are_coin_tosses_are_not_released(tmp_path, seed):
    life = Life(
        tmp_path,
        seed,
        sets=[f"window.learn_newest={bool(seed % 2)}".lower()],
        rows=int(200 * 1.5 ** (seed % 7)),
    )
    for _ in range(2):
        rows = life.next_rows()
        life.deliver({".csv": csv(rows.assign(click=(life.random.random(len(rows)) < 0.2).astype(int)))})
    assert life.run().status == "held"


def test_a_change_becomes_normal_in_a_window_that_is_shorter_than_it(life):
    life = life("window.train_days=2")
    life.world.change_for_good("other click rate")
    assert [life.clean_day().status for _ in range(3)] == ["held", "held", "released"]
