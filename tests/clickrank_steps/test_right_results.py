"""Ordinary logs that once gave a wrong result, through the real steps with the quick learner."""

import gzip
import json
from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.logs.periods.sketch import HASH_VERSION
from clickrank.logs.reader import read_log
from clickrank.mapping import inline
from clickrank.releases.ledger import Ledger
from clickrank.runs.overruling import overrule
from clickrank.runs.roles import assign_roles
from tests.clickrank_steps.plans import plan_of
from tests.simulation.quick import QuickLearner, quick_run
from tests.simulation.world import World

WORLD = World(seed=1, rows=3000, rate=0.15)
LONG_ID = "request-{}-recommendations-homepage"


class Site:
    def __init__(self, folder, world=WORLD):
        self.folder, self.world = folder, world
        (folder / "logs").mkdir()

    def rows(self, period):
        return self.world.period(period).drop(columns="truth")

    def file(self, period):
        return self.folder / f"logs/{self.world.name(period)}.csv"

    def deliver(self, *periods, change=lambda rows: rows):
        for period in periods:
            change(self.rows(period)).to_csv(self.file(period), index=False)

    def config(self, *sets, **kinds):
        columns = [
            column | {"kind": kinds.get(column["name"], column["kind"])} for column in self.world.columns
        ]
        usual = [f"data.columns={json.dumps([c for c in columns if c['kind']])}", "window.learn_newest=true"]
        usual += [
            "counters.enabled=true",
            "counters.columns=[item]",
            f"window.period={'1h' if self.world.hours == 1 else 'day'}",
        ]
        return load_config(data=f"{self.folder}/logs", workdir=f"{self.folder}/work", sets=[*usual, *sets])

    def run(self, *sets, **kinds):
        return quick_run(self.config(*sets, **kinds))

    def released(self, *sets, **kinds):
        summary = self.run(*sets, **kinds)
        assert summary.status == "released", summary.reasons
        return summary

    @property
    def ledger(self):
        return Ledger(self.config())


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def with_long_ids(rows):
    return rows.assign(request=[LONG_ID.format(name.rjust(12, "0")[-9:] + "x" * 9) for name in rows.request])


def test_ids_that_differ_only_in_the_middle_get_a_holdout_of_the_usual_size(site):
    site.deliver(0, 1, 2, change=with_long_ids)
    days = site.released().days
    shares = [day.rows / len(site.rows(0)) for day in days if day.role == "eval"]
    assert shares and all(0.15 < share < 0.35 for share in shares)


@pytest.mark.parametrize(("change", "roles"), [(with_long_ids, set()), (lambda rows: rows, {"reserve"})])
def test_a_holdout_that_an_earlier_hash_chose_judges_only_if_it_is_the_same_rows(site, change, roles):
    site.deliver(0, 1, 2, change=change)
    site.released()
    site.deliver(3, change=change)
    plan = plan_of(site.config())
    assert plan.live.hash_version == HASH_VERSION
    earlier = plan.live.model_copy(update={"hash_version": 1})
    plan = plan.model_copy(update={"parent": earlier, "baseline": earlier})
    learnt = assign_roles(plan, [period.day for period in plan.periods], inline).segments[:-2]
    assert {segment.role for segment in learnt} - {"seen"} == roles


def test_a_window_of_seven_days_trains_on_seven(site):
    site.deliver(*range(9))
    assert len({day.name for day in site.released().days}) == 7


@pytest.mark.parametrize(("column", "kind"), [("page", "ignore"), ("page", None)])
def test_dropping_a_strong_column_is_held_since_the_live_model_still_gets_it(site, column, kind):
    site.deliver(0, 1, 2, 3)
    site.released()
    site.deliver(4)
    summary = site.run(**{column: kind})
    assert summary.status == "held"
    assert summary.evaluation.overall.auc_change.high < 0
    assert not any("compared without that input" in note for note in summary.notes)


@pytest.mark.parametrize("kind", ["ignore", "categorical"])
def test_the_live_model_gets_a_number_that_the_config_no_longer_reads_as_one(site, kind):
    site.deliver(0, 1, 2)
    site.released()
    site.deliver(3)
    rows = next(read_log(str(site.file(3)), site.config().data)).rows
    scores = QuickLearner().load(site.ledger.model_dir(site.ledger.live())).predict(rows)[0]
    [served] = site.run("warm_start.on_incompatible=cold", price=kind).served
    assert served.overall.candidate.calibration.value == pytest.approx(
        scores.sum() / rows["click"].to_numpy().sum()
    )


def test_a_dropped_column_that_leaks_does_not_count_for_the_live_model(site):
    site.deliver(0, 1, 2, 3)
    site.released()
    site.deliver(4, change=lambda rows: rows.assign(seen_after=rows.seen_before + rows.click))
    assert "column seen_before with seen_after" in site.run().reasons[0]
    notes = site.released(seen_after="ignore").notes
    assert "Version 1 reads seen_after, and was compared without that input." in notes


def test_a_period_keeps_the_version_of_a_side_table_that_it_was_first_read_with(site):
    def brands(version):
        items = [f"i{number}" for number in range(WORLD.items)]
        pd.DataFrame({"item": items, "brand": version}).to_csv(site.folder / "items.csv", index=False)
        table = {
            "path": f"{site.folder}/items.csv",
            "key": "item",
            "columns": [{"name": "brand", "kind": "categorical"}],
        }
        plan = plan_of(site.config(f"data.side_tables={json.dumps({'items': table})}"))
        return [period.log.sample["brand"][0].as_py() for period in plan.periods], plan.notes

    site.deliver(0, 1)
    found, [note] = brands("old")
    assert found == ["old"] * 2 and "no known history" in note
    site.deliver(2)
    assert brands("new") == (["old", "old", "new"], [])
    site.deliver(3)
    assert brands("newer") == (["old", "old", "new", "newer"], [])


def test_too_many_unmatched_keys_quarantine_a_period_and_fail_a_first_run_that_has_no_other(site):
    items = [f"i{number}" for number in range(WORLD.items)]
    pd.DataFrame({"item": items, "brand": "b"}).to_csv(site.folder / "items.csv", index=False)
    table = {
        "path": f"{site.folder}/items.csv",
        "key": "item",
        "columns": [{"name": "brand", "kind": "categorical"}],
    }
    joined = f"data.side_tables={json.dumps({'items': table})}"

    def respelt(rows):
        return rows.assign(item=rows.item.str.upper())

    site.deliver(0, 1, change=respelt)
    summary = site.run(joined)
    assert summary.status == "failed" and "max_unmatched" in summary.reasons[0]
    site.deliver(0, 1)
    site.released(joined)
    site.deliver(2, change=respelt)
    summary = site.run(joined)
    assert summary.status == "held" and "max_unmatched" in summary.reasons[0]
    assert list(summary.quarantined) == [WORLD.name(2)]


def test_copies_of_an_odd_period_do_not_make_it_last(site):
    site.deliver(0, 1, 2, 3)
    site.released()
    odd = site.rows(4).assign(price=lambda rows: rows.price * 100)
    for period in (4, 5, 6):
        odd.to_csv(site.file(period), index=False)
        assert site.run().status == "held"


def test_an_honest_value_that_was_nearly_decisive_before_is_no_leak(site):
    def hit(misses):
        def change(rows):
            chosen = [*rows.index[rows.click == 1][:100], *rows.index[rows.click == 0][:misses]]
            return rows.assign(page=rows.page.mask(rows.index.isin(chosen), "hit"))

        return change

    site.deliver(0, 1, 2, 3, change=hit(misses=4))
    site.released()
    site.deliver(4, change=hit(misses=1))
    site.released()


def test_a_period_that_grows_keeps_the_warm_start_and_no_row_trains_twice(site):
    site.deliver(0, 1, 2)
    text = site.file(2).read_bytes()
    site.file(2).write_bytes(text[: text.index(b"\n", len(text) * 2 // 3) - 1])  # Its last row is cut short.
    summaries = [site.released()]
    site.file(2).write_bytes(text)
    summaries.append(site.released())
    site.deliver(3)
    summaries.append(site.released())
    assert [summary.warm_start for summary in summaries] == [False, True, True]
    trained = sum(summary.rows["train"] for summary in summaries)
    assert trained + summaries[-1].rows["eval"] == sum(len(site.rows(period)) for period in range(4))


def test_the_same_rows_in_another_format_are_nothing_new_and_a_quarantine_stays(site):
    site.deliver(0, 1, 2, 3)
    site.released()
    site.rows(1).to_parquet(site.file(1).with_suffix(".parquet"))
    site.file(1).unlink()
    assert site.run().status == "unchanged"
    site.deliver(4)
    assert site.released().warm_start
    overrule(site.config(), site.ledger, WORLD.name(4), True, "it was learnt already")
    assert site.run().status == "unchanged"
    overrule(site.config(), site.ledger, WORLD.name(4), False, "bots")
    site.file(4).with_suffix(".csv.gz").write_bytes(
        gzip.compress(site.rows(4)[:-9].to_csv(index=False).encode())
    )
    site.file(4).unlink()
    site.deliver(5)
    assert list(site.released().quarantined) == [WORLD.name(4)]
    assert WORLD.name(4) not in [item.day for item in site.ledger.live().trained_on]


@pytest.mark.parametrize("year", [2099, 2026], ids=["in the future", "ahead of the logs"])
def test_releases_resume_once_a_file_with_a_wrong_date_is_renamed(site, year):
    site.deliver(0, 1, 2, 3)
    site.released()
    site.deliver(4)
    ahead = site.file(4).rename(site.folder / f"logs/{year}-01-10.csv")
    site.run()
    ahead.rename(site.file(4))
    site.deliver(5)
    summary = site.released()
    assert (summary.trained_through, summary.warm_start) == (WORLD.name(5), True)


def test_rows_dated_in_the_future_are_bad_rows_and_the_rest_is_released(site):
    rows = pd.concat(map(site.rows, range(4)), ignore_index=True)
    rows.loc[8000:8999, "time"] += pd.DateOffset(years=74)
    rows.to_csv(site.folder / "logs/all.csv", index=False)
    summary = site.released()
    assert (summary.rows["bad"], summary.trained_through) == (1000, WORLD.name(3))


def test_the_work_folder_levels_off_and_keeps_a_release_from_before_yesterday(tmp_path):
    site, sizes = Site(tmp_path, replace(WORLD, hours=6)), []
    sets = "window.period=6h", "window.train_days=2", "release.keep=1"
    site.deliver(0, 1)
    for period in range(2, 22):
        site.deliver(period)
        site.released(*sets)
        files = storage.walk(f"{tmp_path}/work")
        sizes.append(
            sum(size for name, size in files.items() if name.startswith(("store", "releases", "serving")))
        )
    assert max(sizes[-4:]) < 1.1 * max(sizes[-8:-4])
    assert len(list(tmp_path.glob("work/runs/*/steps"))) == 10
    yesterday = site.world.start(21) - timedelta(hours=24)
    overrule(site.config(*sets), site.ledger, f"{yesterday:%Y-%m-%dT%H}", False, "bots")
    assert site.released(*sets).warm_start
