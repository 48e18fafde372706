"""Makes an experiment's training config the one that later runs train with."""

from dataclasses import dataclass

from clickrank import storage
from clickrank.config import Config
from clickrank.config.continuity import conflicts_with
from clickrank.config.recipes import Change, differences, with_recipe, with_values
from clickrank.config.remembered import open_config, record_changes, remember
from clickrank.releases.ledger import Ledger
from clickrank.storage.locks import exclusive
from clickrank.storage.workdir import Workdir
from clickrank_app.experiments.record import Experiment


@dataclass(frozen=True)
class Adoption:
    config: Config
    changes: list[Change]
    notes: list[str]


def adopt(experiment: Experiment, workdir: Workdir, file: str | None = None) -> Adoption:
    """Records the experiment's training config in the ledger. `file` is the user's config, if named."""
    workdir.require_own()
    with exclusive(workdir.root):  # A run at work would end by saving its own config.
        if not storage.is_file(workdir.config):
            first = open_config(file, workdir=workdir.root) if file else experiment.baseline
            remember(first.model_copy(update={"workdir": workdir.root, "once": False}))
        current = open_config(workdir=workdir.root)
        tested = with_recipe(current, experiment.candidate)
        adopted, notes = allow_cold_start(tested)
        changes = record_changes(current, adopted, f"adopt {experiment.id}", file)
    if experiment.verdict == "worse":
        notes.append(
            f"Experiment {experiment.id} found these settings worse, so the gate may hold its model."
        )
    tried = {change.key for change in experiment.changes}
    if undone := [change.key for change in differences(current, tested) if change.key not in tried]:
        notes.append(f"These go back to what they were in experiment {experiment.id}: {', '.join(undone)}.")
    return Adoption(adopted, changes, notes)


def allow_cold_start(config: Config) -> tuple[Config, list[str]]:
    """The config, made to start afresh if it cannot continue the live model, and a note if so."""
    ledger = Ledger(config)
    live = ledger.live()
    if not (live and live.train_days and config.warm_start.enabled and ledger.archive(live).can_continue()):
        return config, []
    if not (conflicts := conflicts_with(ledger.archive(live).config(), config)):
        return config, []
    note = f"Its first model starts cold, since version {live.version} cannot be continued: {conflicts[0]}."
    return with_values(config, {"warm_start.on_incompatible": "cold"}), [note]
