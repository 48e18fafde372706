"""Holds a figure against one of the gate's limits, and says the outcome in words."""

from clickrank.config.retraining import GateConfig
from clickrank.judging.results import Check, Estimate


def at_least(key: str, what: str, value: float, limit: float, subject: str, undecided: bool = False) -> Check:
    figure = f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
    message = f"{lead(subject)}{what}: {figure}; gate.{key} is {limit:g}."
    return Check(
        name=key,
        subject=subject,
        passed=value >= limit,
        value=value,
        limit=limit,
        message=message,
        undecided=undecided,
    )


def at_most(key: str, text: str, harm: Estimate, value: float, config: GateConfig, subject: str) -> Check:
    """`value` is the end of `harm` that the limit applies to."""
    limit = getattr(config, key)
    if value > limit:
        verdict = (
            "significantly worse by more than" if harm.low > limit else "too uncertain to rule out a loss of"
        )
    elif harm.high <= limit:
        verdict = "worse, but by less than" if harm.low > 0 else "within"
    else:
        verdict = "worse, but not significantly beyond" if harm.low > 0 else "not significantly worse than"
    message = f"{lead(subject)}{text}: {verdict} gate.{key}, {limit:g}."
    undecided = key.startswith("max_possible") and harm.low <= 0
    return Check(
        name=key,
        subject=subject,
        passed=value <= limit,
        value=value,
        limit=limit,
        message=message,
        undecided=undecided,
    )


def lead(subject: str) -> str:
    return {
        "": "",
        "without live counts": "Without live counts: ",
        "reserve": "On the validation set: ",
        "as served": "With the export's own counters: ",
    }.get(subject, f"Slice {subject}: ")


def show(estimate: Estimate) -> str:
    return f"{estimate.value:.4f} ({estimate.low:.4f} to {estimate.high:.4f})"
