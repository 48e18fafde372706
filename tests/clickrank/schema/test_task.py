import numpy as np
import pyarrow as pa
import pytest

from clickrank.schema.columns import Column
from clickrank.schema.task import Task

CLICK, BUY = Column(name="click", kind="label"), Column(name="buy", kind="label", given="click")
CLICKS = [1, 1, 0, 0, 0, 0, 0, 0]
_ = None


def purchase_rate(*days):
    rows = pa.table(
        {"click": CLICKS * len(days), "buy": pa.array([x for day in days for x in day], pa.int8())}
    )
    values, weights, known = Task.of([CLICK, BUY]).outcome(rows, BUY)
    return np.average(values, weights=weights) if known.any() else None


@pytest.mark.parametrize(
    ("complete", "pending"),
    [
        ([1, 0, 0, 0, 0, 0, 0, 0], [_, _, _, _, _, _, _, _]),
        ([1, 0, 0, 0, 0, 0, 0, 0], [_, _, 0, 0, 0, 0, 0, 0]),
        ([1, 0, _, _, _, _, _, _], [_, _, _, _, _, _, _, _]),
    ],
)
def test_days_whose_purchases_are_not_in_leave_the_purchase_rate_as_it_is(complete, pending):
    assert purchase_rate(complete) == 1 / 8
    assert purchase_rate(pending) is None
    assert purchase_rate(complete, pending, pending) == pytest.approx(1 / 8)


def test_a_label_is_unknown_where_the_label_before_it_is():
    cart, buy = BUY.model_copy(update={"name": "cart"}), BUY.model_copy(update={"given": "cart"})
    columns = {"click": [1, 1, 0, 0], "cart": [1, _, _, _], "buy": [1, _, _, _]}
    assert Task.of([CLICK, cart, buy]).outcome(pa.table(columns), buy).known.tolist() == [1, 0, 0.5, 0.5]
