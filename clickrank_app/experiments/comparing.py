"""Trains two recipes cold on the same periods, and compares them on rows that neither has seen."""

from clickrank import progress, storage
from clickrank.config import Config
from clickrank.errors import ClickrankError, HeldError
from clickrank.judging.own_code import own_checks
from clickrank.logs.periods.rows import Rows
from clickrank.releases.verdicts import Overrule, Verdicts
from clickrank.runs.dataset import Dataset
from clickrank_app.experiments import statistics
from clickrank_app.experiments.holdout import JudgingRows, choose_slices, score
from clickrank_app.experiments.record import Cost, Experiment
from clickrank_app.experiments.scratch import Scratch
from clickrank_app.experiments.sides import Sides, with_seed
from clickrank_app.experiments.trial_run import TrialRun, cost_of


def prepare(scratch: Scratch, baseline: Config) -> JudgingRows:
    """Fills the scratch folder from the real one, and chooses the rows that judge."""
    scratch.link_store("days", "counts", "transforms", "models")
    scratch.copy_verdicts()
    progress.current().message("Choosing the rows that judge.")
    rows = JudgingRows.choose(scratch.config(baseline))
    _fix_verdicts(rows.survey)
    return rows


def conduct(sides: Sides, seeds: int, scratch: Scratch, rows: JudgingRows) -> Experiment:
    """The experiment, not yet saved. Each side trains once with each of `seeds` seeds."""
    candidate, baseline = scratch.config(sides.candidate), scratch.config(sides.baseline)
    theirs, ours = rows.read_by(baseline), rows.read_by(candidate)
    slices, evaluations = choose_slices(candidate, ours), []
    costs: dict[str, list[Cost]] = {"baseline": [], "change": []}

    def scores(side: str, config: Config, logs: list[Rows], seed: int) -> list[str]:
        progress.current().message(
            f"Training the {side}" + f", seed {seed + 1} of {seeds}" * (seeds > 1) + "."
        )
        run = TrialRun.reviewed(rows.hidden_from(with_seed(config, seed)))
        _fix_verdicts(run.dataset)
        trained = run.train()
        costs[side].append(cost_of(trained.training, trained.model_dir))
        folder = storage.join(run.env.workdir.run(run.env.run_id), "scores")
        return score(trained.model_dir, logs, config, slices if side == "change" else {}, folder)

    experiment = Experiment(**vars(sides), periods=rows.periods, seeds=seeds, verdict="worse", reasons=[])
    for seed in range(seeds):
        try:
            before = scores("baseline", baseline, theirs, seed)
        except HeldError as error:
            raise ClickrankError(f"The baseline, {sides.baseline_name}, cannot be trained. {error}") from None
        try:
            after = scores("change", candidate, ours, seed)
        except HeldError as error:
            return experiment.model_copy(update={"reasons": [str(error)]})
        evaluations.append(statistics.compare_files(after, before, slices, candidate.gate, candidate.code))
    evaluation = statistics.over_seeds(evaluations)
    verdict, reasons = statistics.conclude(evaluation, seeds, candidate.gate)
    reasons += [check.message for check in own_checks(evaluation, candidate.code) if not check.passed]
    if any(change.path[0] == "warm_start" for change in experiment.changes):
        reasons.append("Both started cold, so only `backtest --against` shows what warm_start does.")
    return experiment.model_copy(
        update={
            "verdict": verdict,
            "reasons": reasons,
            "evaluation": evaluation,
            "candidate_cost": Cost.mean(costs["change"]),
            "baseline_cost": Cost.mean(costs["baseline"]),
        }
    )


def _fix_verdicts(dataset: Dataset) -> None:
    """Other columns could give a period another verdict, and the sides would then learn from other rows."""
    verdicts = Verdicts(dataset.plan.workdir)
    for period, role in {s.period.day: (s.period, s.role) for s in dataset.segments}.values():
        fixed = verdicts.overrules.get(str(period.day))
        if period.day and not (fixed and fixed.holds_for(period.fingerprint)):
            trusted, reason = role != "quarantined", "as for the baseline"
            verdicts.add(
                Overrule(period=period.day, fingerprint=period.fingerprint, trusted=trusted, reason=reason)
            )
