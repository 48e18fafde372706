"""`make soak`: seeded years of periods with mishaps. It fails if a promise was broken."""

import argparse
import dataclasses
import json
import logging
import sys
import tempfile
from pathlib import Path

from tests.soak.life import Tally, noise_is_released, soak

MISHAPS_A_LIFE = 100


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--quick", type=int, default=1000, help="mishaps with the quick model")
    parser.add_argument("--real", type=int, default=56, help="mishaps through the real pipeline")
    parser.add_argument("--noise", type=int, default=500, help="first runs on labels that are noise")
    parser.add_argument("--seed", type=int, default=100, help="of the first life")
    logging.disable()  # Each injected fault would log its traceback.
    given, found, sound = parser.parse_args(), {}, True
    for name, count in (("quick", given.quick), ("real", given.real)):
        tally = Tally()
        for life, done in enumerate(range(0, count, MISHAPS_A_LIFE)):
            with tempfile.TemporaryDirectory() as folder:
                soak(
                    Path(folder),
                    given.seed + life,
                    min(MISHAPS_A_LIFE, count - done),
                    real=name == "real",
                    tally=tally,
                )
        found[name] = dataclasses.asdict(dataclasses.replace(tally, mishaps=tally.mishaps.total()))
        sound &= not tally.broken and tally.clean_holds <= tally.clean_runs / 50
    with tempfile.TemporaryDirectory() as folder:
        released = sum(noise_is_released(Path(folder, str(seed)), seed) for seed in range(given.noise))
    print(json.dumps(found | {"noise": {"runs": given.noise, "released": released}}, indent=1))
    return 0 if sound and released <= given.noise / 100 else 1


if __name__ == "__main__":
    sys.exit(main())
