"""What a step is handed by the DAG: where its Beam pipelines run, what trains, and what deploys."""

import contextlib
import os
import pkgutil
import tempfile
from collections.abc import Iterator
from typing import Any

from clickrank import extras, storage
from clickrank.config import Config
from clickrank.mapping import Map
from clickrank.releases.ledger import Deploy, Ledger
from clickrank.runs.training_job import TrainingJob
from clickrank.storage.workdir import Workdir
from clickrank_steps.env import Env


class Platform:
    """This machine. A runner's subclass sends parts of the work elsewhere."""

    def __init__(self, config: Config) -> None:
        self.config = config

    @property
    def workers(self) -> int:
        cores = len(os.sched_getaffinity(0)) if os.uname().sysname == "Linux" else 4
        return self.config.beam.workers or min(cores, 8)

    def runner_args(self) -> list[str]:
        """The options that choose and size Beam's runner."""
        # Beam's default runner downloads Prism. Threads are enough: Arrow and TensorFlow release the GIL.
        return [
            "--runner=FnApiRunner",
            f"--direct_num_workers={self.workers}",
            f"--direct_running_mode={'multi_processing' if self.config.beam.processes else 'in_memory'}",
        ]

    def train(self, job_uri: str, run_id: str) -> None:
        """Returns once the stored job has been trained."""
        from trainer.fitting.train import train  # Commands that only need the ledger must start quickly.

        train(TrainingJob.load(job_uri))

    def deployer(self) -> Deploy | None:
        """What sends traffic to a release. None if releases go to the serving folder alone."""
        return None

    def beam_args(self) -> list[str]:
        """The options for our Beam pipelines. Later ones win, so `beam.args` can name any runner."""
        beam, scratch = self.config.beam, Workdir(self.config.workdir).scratch
        if beam.dask:
            extras.require("dask", "beam.dask")
        dask = ["--runner=components.dask_runner.ClusterRunner", f"--clickrank_dask={beam.dask}"]
        return [
            *self.runner_args(),
            f"--clickrank_scratch={scratch}",
            *(dask if beam.dask else []),
            *beam.args,
        ]

    def stock_beam_args(self) -> list[str]:
        """The options for TFX's own Beam pipelines, which `beam.dask` does not run.

        With an image named, TFX does not build an sdist of itself. Only Dataflow reads the name.
        """
        return ["--sdk_container_image=clickrank", *self.runner_args(), *self.config.beam.args]

    def ledger(self) -> Ledger:
        return Ledger(self.config, self.deployer())

    def map(self) -> Map:
        from components.beam_map import BeamMap

        return BeamMap(self.beam_args(), Workdir(self.config.workdir))

    def env(self, run_id: str) -> Env:
        """What the steps of a run are handed. This loads TensorFlow and Beam."""
        from clickrank_steps.network.learner import NetworkLearner
        from trainer.cpu import choose_threads

        choose_threads(self.config)
        learner = NetworkLearner(lambda job_uri: self.train(job_uri, run_id), self._analysis)
        return Env(run_id, self.ledger(), self.map(), learner)

    @contextlib.contextmanager
    def _analysis(self, reads_rows: bool) -> Iterator[tuple[Any, str]]:
        """Where tf.Transform's analyzers run. Of the object stores, they can write only to gs://."""
        from components.beam_options import is_local, run_beam

        chosen = [*self.runner_args(), *self.config.beam.args]
        if reads_rows and not is_local(chosen) and storage.scheme(self.config.workdir) == "gs":
            with Workdir(self.config.workdir).scratch_folder() as scratch:
                yield run_beam(chosen), scratch
        else:
            with tempfile.TemporaryDirectory(prefix="clickrank-") as scratch:
                yield run_beam(Platform.runner_args(self)), scratch


def load_platform(name: str, config: Config) -> Platform:
    """`name` is the dotted path of a `Platform`, which is how one reaches a step in another container."""
    return pkgutil.resolve_name(name)(config)
