"""Labels, sequences, crosses and side tables that cannot work are refused with the reason."""

import pytest

from clickrank.config.load import validate
from clickrank.errors import ConfigError

COLUMNS = [
    {"name": "click", "kind": "label"},
    {"name": "item", "kind": "categorical"},
    {"name": "price", "kind": "dense"},
]
TABLE = {"path": "items.csv", "key": "item", "columns": [{"name": "brand", "kind": "categorical"}]}
DYNAMIC = {"categorical": {"encoding": "dynamic"}}


@pytest.mark.parametrize(
    ("column", "sections", "words"),
    [
        ({"kind": "label", "given": "view"}, {}, "given 'view', which must be a label"),
        ({"kind": "label", "given": "x"}, {}, "in a circle"),
        ({"kind": "label", "numeric": True, "first": True}, {}, "cannot have `numeric`"),
        ({"kind": "label", "out_of": "price"}, {}, "must be of kind weight"),
        ({"kind": "label"}, {"labels": {"formula": "click * cost"}}, "'cost' is not a label or a dense"),
        ({"kind": "label"}, {"labels": {"formula": "__import__('os')"}}, "but not `__import__"),
        ({"kind": "label"}, {"labels": {"sharing": "ple"}, "model": {"deep": False}}, "need model.deep"),
        ({"kind": "label"}, {"gate": {"min_ndcg": 0.5}}, "needs a column of kind group"),
        ({"kind": "sequence", "of": "price"}, {}, "needs `of`"),
        (
            {"kind": "sequence", "of": "item"},
            {"features": {"columns": {"x": {"top_k": 5}}}},
            "shares the table",
        ),
        (
            {"kind": "categorical"},
            {"features": {"columns": {"x": {"table": "item", "top_k": 5}}}},
            "must agree",
        ),
        ({"kind": "key"}, {"features": {"crosses": [["item", "x"]]}}, "'x' is not a categorical"),
        ({"kind": "key"}, {"data": {"side_tables": {"t": TABLE | {"key": "x"}}}}, "not a categorical column"),
        ({"kind": "key"}, {"features": DYNAMIC, "training": {"average_weights": 0.5}}, "reuses its rows"),
    ],
)
def test_refused(column, sections, words):
    data = {"columns": [*COLUMNS, {"name": "x", **column}], **sections.get("data", {})}
    with pytest.raises(ConfigError, match=words):
        validate(sections | {"data": data})


def test_a_request_holds_a_side_tables_columns_only_if_the_export_does_not():
    def names(in_export):
        config = validate(
            {"data": {"columns": COLUMNS, "side_tables": {"t": TABLE | {"in_export": in_export}}}}
        )
        return [column.name for column in config.inputs.columns]

    assert (names(True), names(False)) == (["item", "price"], ["item", "price", "brand"])
