"""`python -m trainer --job URI`: training alone, for a machine that has no TFX."""

import argparse
import sys

from clickrank import progress, storage
from clickrank.errors import ClickrankError, InputError
from clickrank.runs.training_job import TrainingJob


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m trainer", description="Train the model of a saved job.")
    parser.add_argument(
        "--job", required=True, metavar="URI", help="the job's JSON file, local or in a bucket"
    )
    parser.add_argument(
        "--gpus", type=int, default=0, metavar="N", help="fail at once with fewer GPUs than this"
    )
    arguments = parser.parse_args()
    uri = arguments.job
    try:
        if not storage.is_file(uri):
            raise InputError(f"--job {uri}: there is no such file.")
        job = TrainingJob.load(uri)
        from trainer.fitting.strategies import require_gpus  # TensorFlow takes seconds to load.
        from trainer.fitting.train import train

        require_gpus(arguments.gpus)

        with progress.listening(progress.Printer()):
            train(job)
    except ClickrankError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main())
