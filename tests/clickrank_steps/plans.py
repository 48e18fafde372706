"""Plans made by the real `ingest`, and releases that are said to have come from them."""

from datetime import UTC, datetime

from clickrank import storage
from clickrank.mapping import inline
from clickrank.releases.ledger import Ledger
from clickrank.releases.record import Release, TrainedOn
from clickrank.runs.roles import assign_roles
from clickrank.storage import store
from clickrank_steps.ingest import ingest
from tests.simulation.quick import quick_env


def plan_of(config):
    """Its notes are all that the step has reported."""
    plan = ingest(config, env := quick_env(config))
    return plan.model_copy(update={"notes": env.findings["notes"]})


def release(plan, auc=0.7, **fields):
    folder = plan.config.workdir + "-model"
    storage.write_bytes(f"{folder}/saved_model.pb", b"graph")
    store.seal(folder)
    record = Release(
        version=0,
        created=datetime.now(UTC),
        run_id="run",
        archive="run",
        fingerprint=plan.fingerprints["run"],
        metrics={"auc": auc},
        trained_on=[TrainedOn(day=p.day, fingerprint=p.fingerprint, rows=2) for p in plan.periods[:-1]],
        **fields,
    )
    ledger = Ledger(plan.config)
    ledger.archive(record).fill(folder, f"{folder}/none", f"{folder}/none", plan.config)
    ledger.push(record)


def roles(plan):
    return [segment.role for segment in assign_roles(plan, [p.day for p in plan.periods], inline).segments]
