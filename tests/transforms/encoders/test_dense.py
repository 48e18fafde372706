import numpy as np
import pyarrow as pa

from clickrank.config.load import validate
from transforms.encoders.dense import fit


def scaling(earlier=None, **values):
    columns = [{"name": "y", "kind": "label"}, *({"name": name, "kind": "dense"} for name in values)]
    config = validate({"data": {"columns": columns}, "features": {"dense": {"scaling": "standard"}}})
    return fit(config, [pa.table({name: np.float32(v) for name, v in values.items()})], earlier)


def means(fitted):
    return [(slot.name, slot.mean) for slot in fitted.slots]


def test_a_warm_start_keeps_its_scaling_and_fits_only_new_columns():
    first = scaling(a=[1, 3], b=[5, 7])
    assert means(scaling(first, c=[np.nan, 4], b=[50, 70])) == [("c", 4), ("b", 6)]


def test_a_column_that_had_no_values_is_fitted_when_they_come():
    second = scaling(scaling(a=[np.nan, np.nan]), a=[1, 3])
    assert (means(second), second.slots[0].bounds) == ([("a", 2)], [1, 3])
    assert scaling(second, a=[8, 9]) == second
