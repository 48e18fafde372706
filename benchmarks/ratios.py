"""Sets clickrank's runs beside stock's: how many times faster it is, overall and in each step."""

from typing import Any

from benchmarks.runs import Run

STAGES = {
    "ExampleGen": (["ExampleGen"], ["CsvExampleGen"]),
    "Statistics and schema": (["DataChecks"], ["StatisticsGen", "SchemaGen"]),
    "Transform": (["Transform"], ["Transform"]),
    "ExampleGen and Transform": (["ExampleGen", "Transform"], ["CsvExampleGen", "Transform"]),
    "Trainer": (["Trainer"], ["Trainer"]),
    "Evaluator": (["Evaluator"], ["Evaluator"]),
    "Pusher": (["Pusher"], ["Pusher"]),
}
"""clickrank's steps, and stock's that do the same job. clickrank gathers its statistics in ExampleGen."""

NOISE_SECONDS = 0.2
"""A difference of two timings that is smaller than this gives no ratio."""


def seconds_in(run: Run, steps: list[str]) -> float:
    return sum(run["steps"][step] for step in steps)


def beyond_start_up(run: Run, tiny: Run, steps: list[str]) -> float:
    return seconds_in(run, steps) - seconds_in(tiny, steps)


def ratios(ours: Run, ours_tiny: Run, stock: Run, stock_tiny: Run) -> dict[str, Any]:
    if ours["rows"] != stock["rows"]:
        raise SystemExit(f"The splits differ: clickrank has {ours['rows']}, and stock {stock['rows']}.")
    return {
        "stock_workers": stock["workers"],
        "overall": _pair(ours["seconds"], stock["seconds"]),
        "steps": {
            stage: _pair(seconds_in(ours, our_steps), seconds_in(stock, their_steps))
            for stage, (our_steps, their_steps) in STAGES.items()
        },
        "beyond_start_up": {
            stage: _pair(
                beyond_start_up(ours, ours_tiny, our_steps),
                beyond_start_up(stock, stock_tiny, their_steps),
                least=NOISE_SECONDS,
            )
            for stage, (our_steps, their_steps) in STAGES.items()
        },
    }


def _pair(ours: float, stock: float, least: float = 0) -> dict[str, float | None]:
    times_faster = round(stock / ours, 2) if min(ours, stock) > least else None
    return {
        "clickrank_seconds": round(ours, 2),
        "stock_seconds": round(stock, 2),
        "times_faster": times_faster,
    }
