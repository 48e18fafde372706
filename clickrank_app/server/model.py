"""One loaded version of the model, as the rest of the server sees it."""

import difflib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from clickrank.schema.columns import Column
from clickrank_app.server.refusals import BadRequest, shown

DEFAULT_SIGNATURE = "serving_default"
EXAMPLES_SIGNATURE = "serving_examples"
EXAMPLES = "examples"

Score = Callable[[pa.RecordBatch], np.ndarray]


@dataclass(frozen=True)
class Signature:
    """One way to call the model."""

    inputs: Mapping[str, str]
    """The column that each accepted name means."""
    to_batch: Callable[[Mapping[str, Sequence[Any]], int], pa.RecordBatch]
    """Checks a request's values, given by column, and its number of rows."""
    score: Score
    columns: Mapping[str, Column]

    def resolve(self, names: Collection[str]) -> dict[str, str]:
        """The column for each of a request's input names."""
        found: dict[str, str] = {}
        for name in sorted(names):
            if name not in self.inputs:
                raise BadRequest(f"Unknown column {shown(name)}. {self._remedy(name)}")
            found[name] = self.inputs[name]
        if len(set(found.values())) < len(found):
            meant = list(found.values())
            twice = next(column for column in meant if meant.count(column) > 1)
            raise BadRequest(f"Column {twice!r} is given twice: by its name and by its signature key.")
        return found

    def _remedy(self, name: str) -> str:
        known = {column.casefold(): column for column in self.columns}
        if close := difflib.get_close_matches(name[:100].casefold(), known, n=1):
            return f"Did you mean {known[close[0]]!r}?"
        return f"The model reads: {', '.join(self.columns)[:1000]}."


@dataclass(frozen=True)
class Model:
    version: int
    signatures: Mapping[str, Signature]
    signature_defs: Mapping[str, Any]
    """The export's SignatureDefs, in their JSON form."""

    def signature(self, name: object) -> Signature:
        name = DEFAULT_SIGNATURE if name in (None, "") else name
        if not isinstance(name, str) or name not in self.signatures:
            raise BadRequest(f"Unknown signature {shown(name)}. Choose from: {', '.join(self.signatures)}.")
        return self.signatures[name]

    def warm_up(self) -> None:
        """Pays for the first calls before a client has to, and proves that the model gives probabilities."""
        for name, signature in self.signatures.items():
            for rows in (1, 2):
                values = {EXAMPLES: [b""] * rows} if name == EXAMPLES_SIGNATURE else {}
                scores = signature.score(signature.to_batch(values, rows))
                if scores.shape != (rows,) or not ((scores >= 0) & (scores <= 1)).all():
                    raise ValueError(
                        f"{name} gives {scores} for rows without values, which is no probability"
                    )
