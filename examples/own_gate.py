"""Your own metric, gate rule and veto. In the config:

code:
  metrics: {brier: own_gate.py:brier}
  gate_rules: [own_gate.py:brier_must_not_rise]
  components: [own_gate.py:size_limit]
"""

from pathlib import Path
from typing import Any

import numpy as np
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.dsl.components.base.base_node import BaseNode
from tfx.types.standard_artifacts import Model, ModelBlessing

MOST_BYTES = 50_000_000


def brier(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average((labels - probabilities) ** 2, weights=weights))


def brier_must_not_rise(figures: dict[str, Any]) -> str | None:
    candidate, live = figures["candidate"], figures["live"]
    if live and candidate["brier"] > 1.05 * live["brier"]:
        return f"the Brier score rose from {live['brier']:.4f} to {candidate['brier']:.4f}"
    return None


@component
def check_size(
    model: InputArtifact[Model], blessing: OutputArtifact[ModelBlessing], most: Parameter[int]
) -> None:
    size = sum(path.stat().st_size for path in Path(model.uri).rglob("*"))
    blessing.set_int_custom_property("blessed", int(size <= most))
    blessing.set_string_custom_property("reason", f"It takes {size:,} bytes.")


def size_limit(steps: dict[str, BaseNode]) -> list[BaseNode]:
    return [check_size(model=steps["Trainer"].outputs["model"], most=MOST_BYTES)]
