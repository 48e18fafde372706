import numpy as np
import pyarrow as pa
import pytest

from clickrank.judging.leaks import deciding_auc, find_signatures
from clickrank.schema.columns import Column
from clickrank.schema.task import Task

ROWS = 6000
RANDOM = np.random.default_rng(0)
SIGNAL, ITEM = RANDOM.normal(0, 2.5, ROWS), RANDOM.integers(0, 900, ROWS)
CLICK = RANDOM.random(ROWS) < 1 / (1 + np.exp(2 - SIGNAL))
SOME = CLICK & (RANDOM.random(ROWS) < 0.15)
COUNT = RANDOM.integers(0, 5000, ROWS)


def signatures(**changes):
    values = {"strong": SIGNAL, "item": ITEM.astype(str), "before": COUNT, "after": COUNT} | changes
    arrays = {
        name: pa.array(x if x.dtype.kind == "U" else x.astype(np.float32), from_pandas=True)
        for name, x in values.items()
    }
    columns = [
        Column(name=name, kind="categorical" if x.type == pa.string() else "dense")
        for name, x in arrays.items()
    ]
    rows, label = pa.table(arrays | {"click": CLICK.astype(np.int8)}), Column(name="click", kind="label")
    return find_signatures(rows, columns, Task.of([label]).outcome(rows, label))


def test_an_honest_strong_column_has_no_signature():
    assert signatures() == []


@pytest.mark.parametrize(
    ("changes", "subject", "evidence"),
    [
        ({"item": np.where(SOME, "app", ITEM.astype(str))}, "item", "the value 'app'"),
        (
            {"before": np.where(SOME, -1, COUNT), "after": np.where(SOME, -1, COUNT) * 0},
            "before",
            "the value -1.0",
        ),
        ({"strong": np.where(SOME, np.nan, SIGNAL)}, "strong", "a missing value"),
        ({"after": COUNT + CLICK}, "before with after", "the difference 1.0"),
        ({"opened": np.where(CLICK, ITEM, ITEM[::-1] + 1).astype(str)}, "item with opened", "equal"),
        ({"before": COUNT % 2, "after": (COUNT + CLICK) % 2}, "before with after", "pairs of their values"),
    ],
)
def test_each_signature_is_named(changes, subject, evidence):
    [found] = signatures(**changes)
    assert found.subject == subject
    assert evidence in found.evidence


def test_a_column_must_be_stronger_to_decide_a_rare_label():
    assert deciding_auc(0.95, 0.3) == pytest.approx(0.95)
    assert 0.98 < deciding_auc(0.95, 0.003) < 1
