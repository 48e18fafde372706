"""One loaded version of the model, as the rest of the server sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clickrank.judging.skew.profile import TrainingFigures
from clickrank.live.shipped import Shipped
from clickrank.schema.columns import Column
from clickrank.schema.live import LiveLayout
from clickrank.schema.signature import OUTPUT
from clickrank_app.server.packing import EXAMPLES, Packer, pack_examples
from clickrank_app.server.request import Request
from clickrank_app.server.rows import Rows
from clickrank_app.server.values import Values

DEFAULT_SIGNATURE = "serving_default"
EXAMPLES_SIGNATURE = "serving_examples"

Score = Callable[[Rows], np.ndarray]
"""Gives [rows] for a model with one output, and [rows, outputs] for several."""


@dataclass(frozen=True)
class Signature:
    """One way to call the model."""

    pack: Callable[[Mapping[str, Values], int], Rows]
    """Checks a request's values, given by column, and its number of rows."""
    score: Score


@dataclass(frozen=True)
class Model:
    version: int
    columns: Mapping[str, Column]
    """By signature key."""
    signatures: Mapping[str, Signature]
    signature_defs: Mapping[str, Any]
    """The export's SignatureDefs, in their JSON form."""
    figures: TrainingFigures
    outputs: tuple[str, ...] = (OUTPUT,)
    labels: Sequence[Column] = ()
    live: LiveLayout | None = None
    load_shipped: Callable[[], Shipped] = Shipped

    def pack(self, request: Request) -> Rows:
        """A request's rows as its signature takes them, with the live counts that the request sees."""
        rows = self.signatures[request.signature].pack(request.values, request.rows)
        return request.counts.fill(rows, self.live) if request.counts and self.live else rows

    def warm_up(self) -> None:
        """Pays for the first calls before a client has to, and proves that the model gives probabilities."""
        for name, signature in self.signatures.items():
            for rows in (1, 2):
                values = {EXAMPLES: [b""] * rows} if name == EXAMPLES_SIGNATURE else {}
                scores = first_output(signature.score(signature.pack(values, rows)))
                if scores.shape != (rows,) or not ((scores >= 0) & (scores <= 1)).all():
                    raise ValueError(
                        f"{name} gives {scores} for rows without values, which is no probability"
                    )


def first_output(scores: np.ndarray) -> np.ndarray:
    """The first label's probabilities, of what a `Score` gave."""
    return scores if scores.ndim == 1 else scores[:, 0]


def signatures(
    packer: Packer, score: Score, score_examples: Callable[[list[bytes]], np.ndarray]
) -> dict[str, Signature]:
    """An export's two signatures: raw named columns, and serialized tf.Examples."""
    return {
        DEFAULT_SIGNATURE: Signature(packer.pack, score),
        EXAMPLES_SIGNATURE: Signature(pack_examples, lambda rows: score_examples(rows.others[0].to_pylist())),
    }
