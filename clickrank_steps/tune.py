"""Tune: searches for settings on the training rows alone. Its trials are the training job with fewer rows."""

from clickrank import storage
from clickrank.config.recipes import as_text, with_values
from clickrank.runs import keys
from clickrank.runs.dataset import Dataset
from clickrank.storage import store
from clickrank.tuning.space import search_space
from clickrank.tuning.study import Study
from clickrank_steps.env import Env
from clickrank_steps.train import training_job
from clickrank_steps.transform import Features


def tune(dataset: Dataset, features: Features, env: Env) -> Study:
    from clickrank.tuning.search import search  # Other runs need neither Optuna nor the trials' TensorFlow.
    from clickrank_steps.network.trials import objective_for

    config, settings = dataset.plan.config, dataset.plan.config.tuning
    continued = dataset.plan.split.has_periods and config.warm_start.enabled
    space = search_space(config, continued=continued, keep_shape=continued)
    key = store.digest(  # Without the budget, so that a larger one goes on from the same trials.
        features.key,
        keys.recipe(with_values(config, {"tuning.enabled": False})),
        (space, keys.code("models")),
    )
    objective = objective_for(training_job(dataset, features, config, env), env.scratch, env.learner.train)
    study = search(
        config, space, objective, storage.join(settings.trials_dir or f"{env.workdir.store}/models", key)
    )
    chosen = ", ".join(f"{name}={as_text(value)}" for name, value in study.winner.values.items())
    note = (
        f"The Tuner chose {chosen}."
        if chosen
        else "No trial of the Tuner was significantly better than the config."
    )
    env.report(store_keys=[key], notes=[note], remark=f"{len(study.trials)} trials")
    return study
