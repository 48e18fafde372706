"""The two sides of a comparison: which recipe is the baseline, and whether the two can be paired."""

from dataclasses import dataclass

from clickrank.config import Config
from clickrank.config.load import load_config
from clickrank.config.recipes import differences, with_recipe, with_values
from clickrank.config.remembered import remembered_config
from clickrank.errors import ConfigError
from clickrank.releases.ledger import Ledger


@dataclass(frozen=True)
class Sides:
    candidate: Config
    baseline: Config
    baseline_name: str

    def __post_init__(self) -> None:
        before, after = _choice_of_rows(self.baseline), _choice_of_rows(self.candidate)
        for key in (key for key in after if before[key] != after[key]):
            raise ConfigError(
                f"{key} is {after[key]}, and {before[key]} in {self.baseline_name}. The two would be judged "
                "on different rows or labels. Run `clickrank backtest` for each, and compare the figures."
            )


def against_live(candidate: Config, unchanged: Config) -> Sides:
    """The baseline is the live model's recipe; without one the remembered recipe, or else `unchanged`'s.

    Both sides get the candidate's logs, checks and slices.
    """
    candidate, ledger = continuing_live(candidate), Ledger(candidate)
    if (live := ledger.live()) and ledger.archive(live).can_continue():
        recipe, name = ledger.archive(live).config(), f"version {live.version}"
    elif live and (remembered := remembered_config(candidate.workdir)):
        recipe, name = remembered, "the remembered config"
    else:
        recipe, name = unchanged, "the config without --set"
    return Sides(candidate, with_recipe(candidate, recipe), name)


def outside_the_recipe(candidate: Config, unchanged: Config) -> list[str]:
    """The keys that `--set` has changed for both sides, so that an experiment says nothing about them."""
    shaping = {change.key for change in differences(with_recipe(candidate, unchanged), candidate)}
    changes = differences(unchanged, candidate)
    return [c.key for c in changes if c.key not in shaping and c.path[0] in ("data", "window", "checks")]


def against_file(candidate: Config, path: str, data: str | None) -> Sides:
    """The baseline is the config at `path`, as of the same period. Without logs it gets the candidate's."""
    baseline = load_config(path, data=data, workdir=candidate.workdir)
    same = {"data.path": baseline.data.path or candidate.data.path, "window.as_of": candidate.window.as_of}
    return Sides(candidate, with_values(baseline, same), path)


def continuing_live(config: Config) -> Config:
    """The config as a run in its work folder would read the logs. Raises `ConfigError` if it names none."""
    if not config.data.path:
        raise ConfigError("data.path: no logs are named. Pass --data PATH, or a config that sets it.")
    ledger = Ledger(config)
    if (live := ledger.live()) and ledger.archive(live).can_continue():
        return config.model_copy(update={"data": config.data.continuing(ledger.archive(live).config().data)})
    return config


def with_seed(config: Config, offset: int) -> Config:
    seed = (config.training.seed + offset) % (1 << 31)
    return config.model_copy(update={"training": config.training.model_copy(update={"seed": seed})})


def _choice_of_rows(config: Config) -> dict[str, object]:
    return {
        "The label": config.task.label.name,
        "window.period": config.window.period,
        "window.eval_fraction": config.window.eval_fraction,
    }
