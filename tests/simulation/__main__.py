"""`make soak`: seeded stories with mishaps, through the real steps. It fails if an invariant is broken."""

import argparse
import itertools
import json
import logging
import sys
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.guards import GUARDS, first_violation
from tests.simulation.mishaps import Story
from tests.simulation.trial import attempt, shrunk

_MOST_HELD = 1 / 50


def stories(seed, mishaps, **options):
    for story in (Story.drawn(at, **options) for at in itertools.count(seed)):
        if mishaps <= 0:
            return
        mishaps -= len(story.mishaps)
        yield story


def report(chosen, trials, shrink):
    """Prints each violation as it is found, and then the totals. Returns whether all was well."""
    found = []
    for story, trial in zip(chosen, trials, strict=True):
        found.append(trial)
        print(
            f"seed {story.world.seed}: {len(story.mishaps)} mishaps, {len(trial.violations)} violations",
            flush=True,
        )
        for text in (*trial.violations[:3], *(f"3: held, {text}" for text in trial.clean_holds)):
            print(f"  invariant {text}", flush=True)
        if trial.violations:
            print(f"  {shrunk(story, trial.violations[0]) if shrink else story}", flush=True)
    totals = {
        "stories": len(chosen),
        "mishaps": sum(len(story.mishaps) for story in chosen),
        **{name: sum(getattr(trial, name) for trial in found) for name in ("runs", "releases", "clean_runs")},
        "clean_holds": sum(len(trial.clean_holds) for trial in found),
        "violations": sum(len(trial.violations) for trial in found),
        "worst_log_loss_rise": round(max((trial.worst_rise for trial in found), default=0), 4),
    }
    print(json.dumps(totals))
    return not totals["violations"] and totals["clean_holds"] <= _MOST_HELD * totals["clean_runs"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--quick", type=int, default=10_000, help="mishaps with the quick learner")
    parser.add_argument("--real", type=int, default=50, help="mishaps through TensorFlow and TFX")
    parser.add_argument("--seed", type=int, default=1000, help="of the first story")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--no-shrink", action="store_true", help="print a failing story whole")
    parser.add_argument("--guards", action="store_true", help="instead, switch each guard off in turn")
    logging.disable()  # Each injected fault would log its traceback.
    given = parser.parse_args()
    if given.guards:
        missed = 0
        for name in GUARDS:
            print(f"{name}: {(found := first_violation(name, given.seed)) or 'NOT NOTICED'}", flush=True)
            missed += not found
        return bool(missed)
    quick = list(stories(given.seed, given.quick))
    with ProcessPoolExecutor(given.workers) as pool:
        is_sound = report(quick, pool.map(attempt, quick), not given.no_shrink)
    real = list(stories(given.seed, given.real, runs=12, modest=True))
    return not (report(real, (attempt(s, real=True, with_twin=False) for s in real), False) and is_sound)


if __name__ == "__main__":
    sys.exit(main())
