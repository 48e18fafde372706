"""The raw columns that an exported model takes."""

import keyword
import re

from clickrank.schema.columns import Column
from clickrank.storage.documents import Document

INPUTS_FILE = "assets.extra/inputs.json"
OUTPUT = "probability"

# A loaded signature is called with keyword arguments, beside some that TensorFlow adds itself.
_USABLE = re.compile(r"(?!self$|unknown(_\d+)?$|column_\d+$)[A-Za-z][A-Za-z0-9_]*")


class ModelInputs(Document):
    columns: list[Column]

    def keys(self) -> dict[str, str]:
        """The signature's key for each column: its name, or `column_N` if TensorFlow would refuse that."""
        return {
            column.name: column.name
            if _USABLE.fullmatch(column.name) and not keyword.iskeyword(column.name)
            else f"column_{index}"
            for index, column in enumerate(self.columns)
        }

    def key(self, name: str) -> str:
        return self.keys()[name]
