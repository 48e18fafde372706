import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from clickrank.judging.skew.counts import count_columns
from clickrank.judging.skew.findings import find_skew, nearly_blank
from clickrank.judging.skew.profile import TrainingFigures, TrainingProfile, profile_rows


def traffic(seed, requests, candidates=1, start=0.0, days=1.0):
    """A user's columns repeat for a request's candidates. Items turn over, and `day` and `hour` move on."""
    random, rows = np.random.default_rng(seed), requests * candidates
    when = np.repeat(np.linspace(start, start + days, requests, endpoint=False), candidates)
    users = np.repeat(random.zipf(1.3, requests) % 5000, candidates)
    columns = {
        "user": np.char.add("u", users.astype(str)),
        "country": np.array(["de", "fr", "it", "es"])[users % 4],
        "age": pa.array((20 + users % 50).astype(np.float32), mask=users % 5 == 0),
        "item": np.char.add("n", (when * 200 + random.integers(0, 50, rows)).astype(int).astype(str)),
        "price": random.lognormal(2, 1.5, rows).astype(np.float32),
        "day": when.astype(np.float32),
        "hour": (when % 1 * 24).astype(int).astype(str),
        "tags": [["a", "b"][:n] for n in random.integers(0, 3, rows)],
        "place": pa.FixedSizeListArray.from_arrays(random.normal(size=2 * rows).astype(np.float32), 2),
    }
    return pa.table(columns)


@pytest.fixture(scope="module", params=["vocabulary", "hashed"])
def figures(request):
    earlier, held_out = traffic(0, 20_000), traffic(1, 3000, start=1, days=0.1)
    known = {
        name: earlier[name].unique() for name in ("user", "item", "hour") if request.param == "vocabulary"
    }
    profile = profile_rows(held_out, np.full(3000, 0.1), held_out.column_names, known, [earlier])
    return TrainingFigures(TrainingProfile.model_validate_json(profile.to_bytes()), known)


def findings(rows, figures, candidates=1, ignore=()):
    found = find_skew(rows, np.arange(len(rows)) // candidates, figures, ignore)
    return {column.name: column.finding for column in found if column.finding}


def changed(rows, name, change, last=None):
    old = rows[name].combine_chunks()
    cut = len(rows) - (last or len(rows))
    new = pa.concat_arrays([old[:cut], change(old[cut:]).cast(old.type)])
    return rows.set_column(rows.column_names.index(name), name, new)


@pytest.mark.parametrize(("requests", "candidates"), [(3, 200), (40, 200), (40, 1), (300, 5), (5000, 1)])
@pytest.mark.parametrize("days", [0.01, 1])
def test_clean_traffic_names_no_column(figures, requests, candidates, days):
    for seed in range(2, 6):
        assert findings(traffic(seed, requests, candidates, 2 + seed / 7, days), figures, candidates) == {}


MASKED = {"007": "099", "05db9164": "09xx9999", "7.0": "9.0"}
CHANGES = {
    "cents": ("price", lambda x: pc.multiply(x, 100), "far outside the usual"),
    "upper case": ("user", pc.utf8_upper, "spelt like 'U"),
    "upper case where ids turn over": ("item", pc.utf8_upper, "spelt like 'N"),
    "a lost prefix": (
        "user",
        lambda x: pc.utf8_slice_codeunits(x, 1),
        "where training had the likes of 'x9'",
    ),
    "other ids": ("user", lambda x: pc.binary_join_element_wise("v", x, ""), "unknown to the model"),
    "hundreds": ("price", lambda x: pc.divide(x, 100), "far outside the usual"),
    "not sent": ("age", lambda x: pa.nulls(len(x)), "100% of its values are missing"),
    "a default number": ("age", lambda x: pa.repeat(30, len(x)), "their median is 30"),
    "a default token": ("country", lambda x: pa.repeat("it", len(x)), "100% of them are 'it'"),
    "empty lists": ("tags", lambda x: pa.array([[]] * len(x)), "missing"),
}


@pytest.mark.parametrize(("name", "change", "words"), CHANGES.values(), ids=CHANGES)
def test_a_change_names_its_column_alone(figures, name, change, words):
    found = findings(changed(traffic(2, 600, 5, start=2), name, change), figures, 5)
    assert list(found) == [name] and words in found[name]


@pytest.mark.parametrize("case", ["cents", "upper case"])
def test_a_fault_that_has_just_begun_shows_among_many_good_requests(figures, case):
    name, change, _ = CHANGES[case]
    rows = changed(traffic(2, 8000, start=2), name, change, last=40)
    assert "last 100 requests" in findings(rows, figures)[name]
    assert findings(rows, figures, ignore=[name]) == {}


def test_a_fault_that_was_mended_is_soon_forgotten(figures):
    broken = changed(traffic(2, 5000, start=2), "user", pc.utf8_upper)
    assert findings(pa.concat_tables([broken, traffic(3, 1000, start=3)]), figures) == {}


def test_a_column_that_the_log_lacks_is_not_judged_nor_is_a_release_without_a_profile(figures):
    rows = traffic(2, 500)
    assert "user" not in [c.name for c in find_skew(rows.drop_columns("user"), np.arange(500), figures)]
    assert find_skew(rows, np.arange(500), TrainingFigures()) == []


def test_a_nearly_blank_column_is_warned_of_unless_training_was_the_same(figures):
    rows = changed(changed(traffic(2, 500), "user", pc.utf8_upper), "age", lambda x: pa.nulls(len(x)))

    def warned(rows, figures):
        counts = count_columns(rows, rows.column_names, figures.known)
        return [text.partition(":")[0] for text in nearly_blank(counts, figures)]

    assert warned(rows, figures) == ["user", "age"]
    assert warned(rows[:5], figures) == []
    assert warned(rows, TrainingFigures()) == ["age"]
    assert warned(rows, TrainingFigures(profile_rows(rows, np.zeros(500), ["age"], {}))) == []


@pytest.mark.parametrize(
    ("tokens", "padded"),
    [
        (["0", "17", "u01", "-3", "0.5"], None),
        (["1", "007"], "007"),
        (["05db9164"], "05db9164"),
        (["7.0"], "7.0"),
    ],
)
def test_which_tokens_make_a_number_ambiguous(tokens, padded):
    profile = profile_rows(pa.table({"id": tokens * 10}), np.zeros(1), ["id"], {})
    assert TrainingFigures(profile).padded_tokens() == {"id": padded and MASKED[padded]}
    assert TrainingFigures(None, {"id": pa.array(tokens)}).padded_tokens() == {"id": padded}


def test_a_profile_holds_no_id_and_an_old_one_that_does_gives_the_same_figures():
    rows = pa.table({"user": ["ann@example.org"] * 30 + ["0042817"] * 20 + ["bob"]})
    profile = profile_rows(rows, np.zeros(1), ["user"], {})
    assert not any(part in profile.to_bytes() for part in (b"ann@", b"example.org", b"42817", b"bob"))
    old = profile.model_dump(exclude={"log_columns": True, "columns": {"user": {"tokens": {"example"}}}})
    old["columns"]["user"]["tokens"]["listed"] = ["ann@example.org", "0042817"]
    for own in (profile, TrainingProfile.model_validate(old | {"format_version": 1})):
        assert count_columns(rows, ["user"], TrainingFigures(own).known)["user"].unknown == 1
