import pytest

from clickrank.config import load_config
from clickrank.config.continuity import conflicts_with

LIVE = (
    "data.columns=[{name: y, kind: label}, {name: x, kind: dense}, {name: site, kind: categorical},"
    " {name: ad, kind: categorical}, {name: slot, kind: categorical}, {name: tab, kind: ignore}]",
    "features.columns={ad: {encoding: hash, hash_buckets: 10}, slot: {encoding: identity, size: 5}}",
    "window.learn_newest=true",
    "counters.enabled=true",
)
NEW_DYNAMIC = ["data.columns.5.kind=categorical", "features.columns.tab.encoding=dynamic"]


def conflicts(*changes, preset=None):
    return conflicts_with(*(load_config(preset=preset, sets=[*LIVE, *sets]) for sets in ((), changes)))


@pytest.mark.parametrize("preset", ["dcn_v2", "dlrm", "ftrl"])
@pytest.mark.parametrize(
    "changes",
    [
        *([f"data.columns.5.kind={kind}"] for kind in ("categorical", "multi_hot", "dense", "time")),
        NEW_DYNAMIC,
        ["data.columns.1.kind=ignore", "data.columns.2.kind=slice"],
        ["counters.enabled=false"],
        ["counters.pairs=[[site, ad]]", "counters.half_lives=[2d]"],
        ["model.embedding_dim=64"],
        ["features.columns.ad.hash_buckets=30", "features.columns.slot.size=6"],
        ["features.categorical.hash_buckets=7"],
    ],
)
def test_inputs_may_come_and_go_and_tables_may_grow(preset, changes):
    assert conflicts(*changes, preset=preset) == []


@pytest.mark.parametrize(
    ("changes", "conflict"),
    [
        (["features.columns.ad.hash_buckets=15"], "ad was 10 and is 15, which is no multiple"),
        (["features.columns.ad.hash_buckets=5"], "ad was 10 and is 5"),
        (["features.columns.slot.size=4"], "size of column slot was 5 and is 4"),
        (["data.columns.1.kind=categorical"], "kind of column x was dense and is categorical"),
        (["data.columns.1.width=2"], "width of column x was 1 and is 2"),
        (["data.columns.2.canonical=false"], "canonical of column site was True and is False"),
        (["features.dense.scaling=none"], "scaling of column x was log and is none"),
        (["counters.smoothing=9"], "counters.smoothing was 3, and is now 9"),
        (["data.columns.1.kind=ignore", "model.bottom_mlp=[4]"], "model.bottom_mlp was []"),
        ([*NEW_DYNAMIC, "dynamic={default: 1, initializer: 0}"], "tab could not learn"),
    ],
)
def test_an_input_that_stays_must_keep_its_meaning(changes, conflict):
    (found,) = conflicts(*changes)
    assert conflict in found


def test_a_model_with_none_of_the_same_inputs_starts_cold():
    live, new = (
        load_config(sets=[f"data.columns=[{{name: y, kind: label}}, {{name: {name}, kind: dense}}]"])
        for name in "xz"
    )
    assert conflicts_with(live, new) == ["data.columns has none of its inputs"]
