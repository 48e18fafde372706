"""The settings of one optimizer and its learning-rate schedule."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from clickrank.schema.section import Section

_ADAM_KEYS = ("beta_1", "beta_2", "epsilon")
OWN_KEYS: dict[str, tuple[str, ...]] = {
    "sgd": (),
    "adagrad": ("initial_accumulator", "epsilon"),
    "adam": _ADAM_KEYS,
    "ftrl": ("l1", "l2", "l2_shrinkage", "beta", "learning_rate_power", "initial_accumulator"),
    "rmsprop": ("rho", "epsilon"),
    "adadelta": ("rho", "epsilon"),
    "adamax": _ADAM_KEYS,
    "nadam": _ADAM_KEYS,
}
SLOTS = {"sgd": 0, "adagrad": 1, "rmsprop": 1, "adam": 2, "ftrl": 2, "adadelta": 2, "adamax": 2, "nadam": 2}
"""How many numbers each optimizer keeps for a weight."""
_SHARED_KEYS = ("name", "learning_rate", "schedule")
_USUAL_RATES = {"sgd": 0.01, "adagrad": 0.05, "ftrl": 0.05, "adadelta": 1.0}


class RateScheduleConfig(Section):
    """Linear warm-up to a peak of `learning_rate` x batch size / 2048, a plateau, then polynomial decay."""

    warmup_steps: int = Field(8000, ge=0)
    """Steps from zero to the peak. With 0 the peak holds throughout, with no decay."""
    decay_start: int = Field(70_000, ge=0)
    """The step at which the decay begins."""
    decay_steps: int = Field(30_000, ge=1)
    """Steps from the peak down to zero."""
    exponent: float = Field(2, gt=0)
    """The exponent of the decay: 1 is linear."""
    floor: float = Field(0, ge=0)
    """The rate never falls below this. Model Garden's is 0.01."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.decay_start < self.warmup_steps:
            raise ValueError(
                f"decay_start ({self.decay_start}) must not come before the end of the warm-up "
                f"({self.warmup_steps} steps)"
            )
        return self


class OptimizerConfig(Section):
    """One of Keras's optimizers. A null key has Keras's default; a key of another optimizer is refused."""

    name: Literal["sgd", "adagrad", "adam", "ftrl", "rmsprop", "adadelta", "adamax", "nadam"] = "adam"
    """The optimizer. Naming another one than the preset's also resets its other keys."""
    learning_rate: float = Field(0.001, gt=0)
    """For an optimizer named without one: SGD 0.01, Adagrad and FTRL 0.05, Adadelta 1, the others 0.001."""
    schedule: RateScheduleConfig | None = None
    """Without one the rate is constant, and does not scale with the batch size."""
    l1: float | None = Field(None, ge=0)
    """FTRL: the L1 strength, which leaves weights at exactly zero."""
    l2: float | None = Field(None, ge=0)
    """FTRL: the L2 strength."""
    l2_shrinkage: float | None = Field(None, ge=0)
    """FTRL: an L2 penalty on only the weights that a step touches."""
    beta: float | None = Field(None, ge=0)
    """FTRL: added to the accumulator's root, which damps a weight's first steps."""
    learning_rate_power: float | None = Field(None, le=0)
    """FTRL: how the rate falls with the accumulator. -0.5 is Adagrad's way, 0 a fixed rate."""
    initial_accumulator: float | None = Field(None, ge=0)
    """FTRL and Adagrad: where the sum of squared gradients starts."""
    beta_1: float | None = Field(None, ge=0, lt=1)
    """Adam, Adamax and Nadam: the decay of the gradient's mean."""
    beta_2: float | None = Field(None, ge=0, lt=1)
    """Adam, Adamax and Nadam: the decay of the gradient's scale."""
    rho: float | None = Field(None, ge=0, lt=1)
    """RMSprop and Adadelta: the decay of the squared gradient's mean."""
    epsilon: float | None = Field(None, gt=0)
    """All but SGD and FTRL: keeps a divisor from zero."""

    def own_settings(self) -> dict[str, float]:
        """The keys that are set, other than name, rate and schedule."""
        return self.model_dump(exclude=set(_SHARED_KEYS), exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _usual_rate(cls, fields: Any) -> Any:
        name = fields.get("name", cls.model_fields["name"].default) if isinstance(fields, dict) else None
        if not isinstance(name, str):
            return fields
        name = name.lower()
        usual = {"learning_rate": _USUAL_RATES[name]} if name in _USUAL_RATES else {}
        return usual | fields | {"name": name}

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        for key in self.own_settings():
            if key not in OWN_KEYS[self.name]:
                takers = ", ".join(name for name, keys in OWN_KEYS.items() if key in keys)
                raise ValueError(
                    f"{key} is a setting of {takers}, not of {self.name}. Remove it, or set it to null"
                )
        if self.name == "ftrl" and self.schedule and self.schedule.warmup_steps and not self.schedule.floor:
            raise ValueError("FTRL divides by its rate, so its schedule.floor must be above 0")
        if self.name == "ftrl" and self.initial_accumulator == 0 and not (self.beta or self.l2):
            raise ValueError("with initial_accumulator 0, FTRL can divide by zero. Raise it, beta or l2")
        return self


class SparseOptimizerConfig(OptimizerConfig):
    """An optimizer for tables: a step touches only the rows in its batch."""

    name: Literal["sgd", "adagrad", "adam", "ftrl"] = "sgd"
    """The optimizer. Naming another one than the preset's also resets its other keys."""


def names_another_optimizer(base: dict[str, Any], over: dict[str, Any]) -> bool:
    """Whether `over` replaces the optimizer `base`, whose rate and other keys then mean nothing."""
    old, new = (str(section.get("name")).lower() for section in (base, over))
    return old in OWN_KEYS and new in OWN_KEYS and old != new
