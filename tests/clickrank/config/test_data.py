import pytest
from pydantic import ValidationError

from clickrank.config.data import DataConfig

LABEL, SITE = {"name": "click", "kind": "label"}, {"name": "site", "kind": "categorical"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": [SITE]}, "from 1 to 16 of kind label; received 0"),
        ({"columns": [*(LABEL | {"name": f"y{n}"} for n in range(17)), SITE]}, "of kind label; received 17"),
        ({"columns": [LABEL]}, "at least one of kind dense"),
        ({"columns": [LABEL, SITE, SITE | {"name": "Site"}]}, "'site' is used twice"),
        ({"columns": [LABEL, SITE | {"threshold": 1}]}, "only a label has a threshold"),
        ({"columns": [LABEL, SITE | {"width": 2}]}, "only a dense column has a width"),
        (
            {"columns": [LABEL, {"name": "v", "kind": "dense", "width": 2}], "decimal": ","},
            "separator of 'v'",
        ),
        ({"thousands": "."}, "thousands and decimal must differ"),
        ({"delimiter": "::"}, "one ASCII character"),
        ({"encoding": "hex"}, "an encoding such as"),
    ],
)
def test_contradictions_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        DataConfig(**settings)


def test_spellings_are_made_plain():
    data = DataConfig(delimiter="tab", encoding="UTF-8-SIG")
    assert (data.delimiter, data.encoding) == ("\t", "utf-8")
