"""Makes an experiment's recipe the one that later runs train with."""

from dataclasses import dataclass

from clickrank.config import Config
from clickrank.config.continuity import conflicts_with
from clickrank.config.load import remember, remembered_config
from clickrank.config.recipes import Change, differences, with_recipe, with_values
from clickrank.releases.ledger import Ledger
from clickrank.storage.locks import exclusive
from clickrank.storage.workdir import Workdir
from clickrank_app.experiments.record import Experiment


@dataclass(frozen=True)
class Adoption:
    config: Config
    changes: list[Change]
    """What the user's config must change to match."""
    remembered: bool
    """False if the work folder's `config.yaml` is the user's own file."""
    notes: list[str]


def adopt(experiment: Experiment, workdir: Workdir, own: Config | None = None) -> Adoption:
    """Gives the work folder the experiment's recipe. `own` is the user's config, if it was named."""
    workdir.require_own()
    with exclusive(workdir.root):  # A run at work would end by remembering its own config.
        current = remembered_config(workdir.root) or own
        current = (current or experiment.baseline).model_copy(update={"workdir": workdir.root})
        adopted, notes = allow_cold_start(with_recipe(current, experiment.candidate))
        remember(adopted)
    if experiment.verdict == "worse":
        notes.append(f"Experiment {experiment.id} found this recipe worse, so the gate may hold its model.")
    tried = {change.key for change in experiment.changes}
    changed_since = differences(current, with_recipe(current, experiment.candidate))
    if undone := [change.key for change in changed_since if change.key not in tried]:
        notes.append(f"These go back to what they were in experiment {experiment.id}: {', '.join(undone)}.")
    # After an earlier `adopt` the work folder has the change, and the user's file may still lack it.
    own = own or (current if changed_since else with_recipe(current, experiment.baseline))
    changes = differences(own, with_recipe(own, adopted))
    return Adoption(with_recipe(own, adopted), changes, workdir.may_replace_config(), notes)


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
