"""The raw columns that an exported model takes."""

import keyword
import math
import re
from typing import Literal, NamedTuple

from clickrank.schema.columns import Column
from clickrank.schema.counters import CounterLayout
from clickrank.storage.documents import Document

INPUTS_FILE = "assets.extra/inputs.json"
OUTPUT = "probability"

# A loaded signature is called with keyword arguments, beside some that TensorFlow adds itself.
_USABLE = re.compile(r"(?!self$|unknown(_\d+)?$|column_\d+(_counts)?$)[A-Za-z][A-Za-z0-9_]*")


class RawForm(NamedTuple):
    """How a column reaches the graph. All that lies between a log and an encoder goes by this."""

    dtype: Literal["float32", "string"]
    shape: tuple[int | None, ...] = ()
    """Of one row. `(None,)` is a list of any length."""

    @property
    def is_list(self) -> bool:
        return None in self.shape

    @property
    def missing(self) -> float | str:
        return "" if self.dtype == "string" else math.nan


def raw_form(column: Column) -> RawForm:
    if column.kind == "dense":
        return RawForm("float32", (column.width,) if column.width > 1 else ())
    return RawForm("string", (None,) if column.kind == "multi_hot" else ())


class ModelInputs(Document):
    columns: list[Column]
    counters: CounterLayout | None = None
    """Those inside the export. A request never holds their counts."""

    def keys(self) -> dict[str, str]:
        """The signature's key for each column: its name, or `column_N` if TensorFlow would refuse that."""
        return {
            column.name: column.name
            if _USABLE.fullmatch(column.name) and not keyword.iskeyword(column.name)
            else f"column_{index}"
            for index, column in enumerate(self.columns)
        }

    def forms(self) -> dict[str, RawForm]:
        """By the signature's key."""
        return dict(zip(self.keys().values(), map(raw_form, self.columns), strict=True))

    def key(self, name: str) -> str:
        return self.keys()[name]
