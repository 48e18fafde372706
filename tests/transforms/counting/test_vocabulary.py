"""Vocabularies from one run to the next."""

import itertools

import pyarrow as pa
import pytest

from clickrank.schema.feature_spec import FILE_NAME, FeatureSpec, Table
from tests.clickrank.logs.periods.stored_days import piece_of
from transforms.counting.tokens import CountedColumn, DayCounts
from transforms.counting.vocabulary import Shortlists, save_vocabulary


@pytest.fixture
def run(tmp_path):
    """Gives the vocabulary of a window with these values, as a warm start from the call before."""
    numbers = itertools.count()

    def vocabulary_of(values, top_k=99):
        number = next(numbers)
        folder, parent = str(tmp_path / str(number)), str(tmp_path / str(number - 1)) if number else None
        piece = piece_of(pa.table({"item": list(values)}), f"{folder}/rows")
        day = DayCounts(folder, partitions=2, shares=1, scratch=f"{folder}/shares")
        day.count_share(0, [piece], [CountedColumn("item", None, None, "item")])
        shortlists = Shortlists(folder, [day], [3], [top_k], ["item"], parent)
        for partition in range(2):
            day.merge(partition)
            shortlists.draw_up(partition)
        [vocabulary] = shortlists.vocabularies()
        tables = [Table(name="item", kind="vocabulary")]
        FeatureSpec(dense_width=0, tables=tables, features=[]).save(f"{folder}/{FILE_NAME}")
        save_vocabulary(vocabulary, folder, 0)
        return "".join(vocabulary["token"].to_pylist())

    return vocabulary_of


def test_a_known_value_stays_when_it_falls_under_the_minimum_count(run):
    assert run("aaaaabbbbcccd") == "abc"
    assert run("aaacd") == "acb"
    assert run("aaacd", top_k=2) == "ac"


def test_with_turnover_the_longest_unseen_values_make_room(run):
    assert [run(first * 4 + second * 3) for first, second in ("ab", "cd", "ef", "gh")][-1] == "ghef"
