"""Ingest: parses the periods of the window that the store lacks, and chooses the release to continue."""

from clickrank.config import Config
from clickrank.config.remembered import remember
from clickrank.errors import DataError
from clickrank.releases.ledger import Ledger
from clickrank.runs import lifecycle
from clickrank.runs.lineage import has_seen
from clickrank.runs.plan import RunPlan, make_plan
from clickrank_steps.env import Env, Stop
from clickrank_steps.periods import Logs


def ingest(config: Config, env: Env) -> RunPlan:
    """Stops the run if the live model was made from the same rows, config and code."""
    ledger = env.ledger
    env.report(notes=ledger.settle())
    recovered = lifecycle.credit_interrupted_release(ledger)
    config = continuing_live(config, ledger)
    logs = Logs(config, env)
    periods = logs.periods()
    if not ledger.live() and not any(period.log.rows for period in periods):  # The config may be at fault.
        errors = filter(None, (period.log.manifest.error for period in periods))
        raise DataError(next(errors, f"{config.data.path} holds no usable row. Name a log that has some."))
    plan = make_plan(config, env.run_id, logs.split, periods, logs.exported_side_tables(periods[-1]), ledger)
    env.report(
        fingerprints=plan.fingerprints,
        notes=logs.notes + plan.notes * (not plan.unchanged),
        store_keys=sorted(logs.used),
        warm_start=plan.parent is not None and not plan.unchanged,
        baseline_version=plan.live and plan.live.version,
        trained_through=plan.live and plan.live.last_training_day,
        reused=not any(period.parsed for period in periods),
    )
    if plan.live and plan.unchanged and ledger.serving.is_whole(plan.live.version):
        env.report(
            **lifecycle.findings_of(plan.live, env.workdir), version=plan.live.version, remark="nothing new"
        )
        raise Stop("released" if recovered else "unchanged")
    rows = sum(period.log.rows for period in periods)
    env.report(
        notes=_warnings(plan),
        remark=f"{rows:,} rows" + f" in {len(periods)} period(s)" * plan.split.has_periods,
    )
    if not plan.live:  # Later, only a release may change where `serve` looks for the live model.
        remember(config)
    return plan


def continuing_live(config: Config, ledger: Ledger) -> Config:
    """The config with its ids spelt as the live model has learnt them."""
    if not (live := ledger.live()) or not ledger.archive(live).can_continue():
        return config
    return config.model_copy(update={"data": config.data.continuing(ledger.archive(live).config().data)})


def _warnings(plan: RunPlan) -> list[str]:
    """What the reader has said of the periods that are new."""
    new = [period for period in plan.periods if not (plan.parent and has_seen(plan.parent, period))]
    logs = {log.key: log for period in new for log in (*period.files, period.log)}
    return [
        f"{text} ({count:,} values)"
        for log in logs.values()
        for text, count in log.manifest.warnings.items()
        if " is not in this file" not in text  # One note tells of all the periods that lack a column.
    ]
