"""`python -m trainer --job URI`: training alone, for a machine that has no TFX."""

import argparse
import sys

from clickrank import progress, storage
from clickrank.errors import ClickrankError, HeldError, InputError
from clickrank.runs.training_job import HELD_FILE, TrainingJob


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m trainer", description="Train the model of a saved job.")
    parser.add_argument(
        "--job", required=True, metavar="URI", help="the job's JSON file, local or in a bucket"
    )
    parser.add_argument(
        "--gpus", type=int, default=0, metavar="N", help="fail at once with fewer GPUs than this"
    )
    parser.add_argument(
        "--record-hold",
        action="store_true",
        help=f"if training diverges, write {HELD_FILE} and exit with 0: Vertex AI restarts on any other code",
    )
    arguments = parser.parse_args()
    uri = arguments.job
    try:
        if not storage.is_file(uri):
            raise InputError(f"--job {uri}: there is no such file.")
        _train(TrainingJob.load(uri), arguments.gpus, arguments.record_hold)
    except ClickrankError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    return 0


def _train(job: TrainingJob, gpus: int, record_hold: bool) -> None:
    from trainer.fitting.strategies import require_gpus  # TensorFlow takes seconds to load.
    from trainer.fitting.train import train

    storage.remove(held := storage.join(job.output_dir, HELD_FILE))
    require_gpus(gpus)
    try:
        with progress.listening(progress.Printer()):
            train(job)
    except HeldError as error:
        if not record_hold:
            raise
        storage.write_bytes(held, str(error).encode())


if __name__ == "__main__":
    sys.exit(main())
