"""The raw columns that an exported model takes, and what it gives."""

import keyword
import math
import re
from typing import Literal, NamedTuple, Self

from clickrank import storage
from clickrank.schema.columns import Column
from clickrank.schema.counters import CounterLayout
from clickrank.schema.live import LiveLayout
from clickrank.storage.documents import Document

INPUTS_FILE = "assets.extra/inputs.json"
OUTPUTS_FILE = "assets.extra/outputs.json"
OUTPUT = "probability"
RANKING_SCORE = "ranking_score"
PLACES = "column_0_places"
"""Where the `coded` columns hold only their distinct values: [rows, columns], each row's place in them."""

# A loaded signature is called with keyword arguments, beside some that TensorFlow adds itself.
_USABLE = re.compile(r"(?!self$|unknown(_\d+)?$|column_\d+(_counts|_places)?$)[A-Za-z][A-Za-z0-9_]*")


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
    return RawForm("string", (None,) if column.is_list else ())


class ModelInputs(Document):
    columns: list[Column]
    counters: CounterLayout | None = None
    """Those inside the export. A request never holds their counts."""
    live: LiveLayout | None = None
    optional: list[Column] = []
    """Those that only `LIVE_SIGNATURE` takes: of the side tables in the export, and an added history."""

    @property
    def with_optional(self) -> "ModelInputs":
        """The columns of `LIVE_SIGNATURE`, which an export has if it has `live` or `optional`."""
        return self.model_copy(update={"columns": self.columns + self.optional, "optional": []})

    @property
    def coded(self) -> list[str]:
        """The columns with one id in each row. A graph looks each distinct one up once."""
        return [c.name for c in self.columns if raw_form(c) == ("string", ()) and c.kind != "time"]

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


class ModelOutputs(Document):
    labels: list[Column] = []
    """Empty for an export that does not name its one label."""
    formula: str | None = None

    @classmethod
    def of_export(cls, model_dir: str) -> Self:
        uri = storage.join(model_dir, OUTPUTS_FILE)
        return cls.load(uri) if storage.is_file(uri) else cls()

    @property
    def names(self) -> list[str]:
        """The signature's outputs: one for each label in order, then the formula's."""
        further = [f"{OUTPUT}_{label.name}" for label in self.labels[1:]]
        return [OUTPUT, *further, *[RANKING_SCORE] * bool(self.formula)]

    def places(self, labels: list[Column]) -> list[int | None]:
        """For each of a config's labels: the place of the output that predicts it, if one does.

        A first label that has only been renamed is still the first.
        """
        own = {(label.name, label.numeric): at for at, label in enumerate(self.labels)}
        places = [own.get((label.name, label.numeric)) for label in labels]
        return places if 0 in places or places[0] is not None else [0, *places[1:]]
