"""The commented config that `tune` writes."""

from typing import Any

from clickrank.config import Config, load_config
from clickrank.config.recipes import as_settings, as_text, differences, short_columns, with_recipe
from clickrank.config.webhook import as_written
from clickrank.tuning.study import Study
from clickrank_app.experiments.record import Experiment
from clickrank_app.profile.commented_yaml import Place, commented_yaml

HEADING = "Written by `clickrank tune`."


def holds_up(experiment: Experiment | None) -> bool:
    """Whether the winner is better on the rows that judge it, or at least behind in neither figure."""
    if not (experiment and experiment.evaluation) or experiment.verdict == "worse":
        return False
    auc, loss = experiment.evaluation.overall.auc_change, experiment.evaluation.overall.log_loss_change
    return experiment.verdict == "better" or bool(auc and loss and auc.value >= 0 >= loss.value)


def tuned(config: Config, experiment: Experiment | None) -> Config:
    """`config` with the winner's settings, if they hold up."""
    if not (experiment and holds_up(experiment)):
        return config
    return with_recipe(config, experiment.candidate).model_copy(update={"tuning": config.tuning})


def account(study: Study, experiment: Experiment | None) -> list[str]:
    """What the search found, in sentences."""
    states = [trial.state for trial in study.trials]
    lines = [
        f"{len(states)} trials took {study.seconds / 60:.1f} minutes; {states.count('stopped')} stopped "
        f"early and {states.count('failed')} failed."
    ]
    if not experiment:
        return [*lines, "None was significantly better than the config's own settings, so those stay."]
    return [
        *lines,
        f"Validation log loss went from {study.trials[0].log_loss:.4f} to {study.winner.log_loss:.4f}.",
        f"On rows that no trial saw: {experiment.verdict}. {experiment.reasons[0]}",
        *["So the config's own settings stay."] * (not holds_up(experiment)),
    ]


def config_text(config: Config, untuned: Config, header: list[str]) -> str:
    """All in which `config` differs from its preset. Beside each tuned setting stands what it was."""
    changes = differences(load_config(preset=config.preset), config)
    settings: dict[str, Any] = {"preset": config.preset, "workdir": config.workdir}
    settings |= as_settings(changes, config)
    if config.data.columns != Config().data.columns:
        settings.setdefault("data", {})["columns"] = short_columns(config)
    if config.release.webhook:
        settings["release"]["webhook"] = as_written(config.release.webhook)
    comments: dict[Place, str] = {c.path: f"was {as_text(c.before)}" for c in differences(untuned, config)}
    return commented_yaml(settings, comments, header=[HEADING, *header])
