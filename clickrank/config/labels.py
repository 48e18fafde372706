"""The `labels` section: how several labels share one model, and how they make one ranking score."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, field_validator

from clickrank.config.duration import seconds_in
from clickrank.config.model import Size
from clickrank.schema.columns import Column
from clickrank.schema.formula import names_in
from clickrank.schema.section import Section
from clickrank.schema.task import labels_among

MAX_LABELS = 16


class LabelsConfig(Section):
    """How several labels share one model. The labels themselves are columns of `data.columns`."""

    sharing: Literal["shared_bottom", "mmoe", "ple"] = "shared_bottom"
    """What lies between the interaction and each label's own `model.top_mlp`: nothing, or gated experts."""
    experts: int = Field(4, ge=1, le=64)
    """For `mmoe` and `ple`: the experts that all labels share, in each level."""
    own_experts: int = Field(1, ge=1, le=64)
    """For `ple`: the experts that each label has to itself, in each level."""
    levels: int = Field(2, ge=1, le=8)
    """For `ple`: how many levels of experts are stacked."""
    expert_mlp: tuple[Size, ...] = Field((64,), min_length=1)
    """The layer sizes of one expert."""
    loss_weights: dict[str, Annotated[float, Field(gt=0, le=1000)]] = {}
    """By label: how much its loss counts. The default is 1."""
    formula: str | None = Field(None, max_length=2000)
    """Arithmetic on labels and dense columns, such as `click * (1 + 2 * like)`. It gives `ranking_score`."""

    @field_validator("formula")
    @classmethod
    def _is_arithmetic(cls, formula: str | None) -> str | None:
        if formula is not None:
            names_in(formula)
        return formula

    @property
    def level_count(self) -> int:
        """The levels of experts that this kind of sharing has."""
        return {"shared_bottom": 0, "mmoe": 1, "ple": self.levels}[self.sharing]

    @property
    def own_count(self) -> int:
        return self.own_experts if self.sharing == "ple" else 0

    @property
    def shape(self) -> dict[str, object]:
        """The settings that decide which experts exist."""
        keys = {"shared_bottom": [], "mmoe": ["experts", "expert_mlp"]}.get(
            self.sharing, ["experts", "expert_mlp", "own_experts", "levels"]
        )
        return self.model_dump(mode="json", include={"sharing", *keys})


def check_labels(columns: Sequence[Column]) -> None:
    """Raises a `ValueError` if the labels among these columns do not go together."""
    labels = {label.name: label for label in labels_among(columns)}
    if not 1 <= len(labels) <= MAX_LABELS:
        raise ValueError(f"columns needs from 1 to {MAX_LABELS} of kind label; received {len(labels)}")
    first, *further = labels.values()
    if further and further[0].first:
        raise ValueError(f"only one label can be first; {first.name!r} and {further[0].name!r} both are")
    if first.numeric or first.given:
        raise ValueError(
            f"the primary label, {first.name!r}, gives `probability`, so it cannot have "
            f"`{'numeric' if first.numeric else 'given'}`. Set `first: true` on a label of clicks"
        )
    weight = next((column.name for column in columns if column.kind == "weight"), None)
    rate_column = any(column.kind == "sampling_rate" for column in columns)
    for label in labels.values():
        if label.negative_sampling_rate < 1 and (rate_column or label is not first):
            raise ValueError(
                f"{label.name!r} has a negative_sampling_rate, which is for the primary label of a log "
                "without a sampling_rate column"
            )
        if label.out_of not in (None, weight):
            raise ValueError(f"{label.name!r} is out_of {label.out_of!r}, which must be of kind weight")
        if label.out_of != first.out_of:
            raise ValueError(
                f"a row is one impression or several, so {first.name!r} and {label.name!r} both need "
                "`out_of`, or neither"
            )
        _check_chain(label, labels)
        try:
            delay_hours(label)
        except ValueError as error:
            raise ValueError(f"the delay of {label.name!r} {error}; received {label.delay!r}") from None
    for label in further:
        if (parent := labels.get(label.given or "", first)) is not first and delay_hours(
            parent
        ) > delay_hours(label):
            raise ValueError(
                f"{label.name!r} is given {parent.name!r}, so it needs at least that one's delay"
            )


def delay_hours(label: Column) -> float:
    return seconds_in(label.delay or "0") / 3600


def _check_chain(label: Column, labels: dict[str, Column]) -> None:
    chain = [label.name]
    while label.given:
        if label.given not in labels or labels[label.given].numeric:
            raise ValueError(f"{label.name!r} is given {label.given!r}, which must be a label of clicks")
        if label.given in chain:
            raise ValueError(f"labels are given each other in a circle: {', '.join(chain)}")
        label = labels[label.given]
        chain.append(label.name)
