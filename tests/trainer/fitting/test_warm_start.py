import shutil

import numpy as np
import pytest

from clickrank.errors import ConfigError
from tests.trainer.jobs import MULTI_HOT, make_job, make_rows, make_spec, scores
from trainer.fitting.state import load_model
from trainer.fitting.train import train

NO_STEPS = {"max_steps": 0}
SITES = 1000 + np.arange(10)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    job = make_job(tmp_path_factory.mktemp("live"))
    train(job)
    return job


def with_sites(rows, sites):
    return rows | {"ids": np.column_stack([sites, rows["ids"][:, 1:]]).astype(np.int32)}


def state_of(job):
    return load_model(f"{job.output_dir}/state", optimizers=True)


def accumulators(model, table):
    tables = model.tables["static_embeddings"]
    place = tables.places()[table]
    return tables.optimizer.get_slot(place.variable, "accumulator").numpy()[place.first_row :]


@pytest.mark.parametrize("layer", ["fused", "partial_tpu", "tpu"])
def test_rows_follow_their_tokens_when_the_vocabulary_is_reversed(tmp_path, layer):
    settings = {"columns": MULTI_HOT, "model": {"embedding_layer": layer, "size_threshold": 20}}
    old = make_job(tmp_path / "old", **settings)
    train(old)
    new = make_job(tmp_path / "new", after=old, keys={"site": SITES[::-1]}, training=NO_STEPS, **settings)
    assert train(new).carried_over == 1
    rows = make_rows(make_spec(MULTI_HOT), 200, seed=1)
    renumbered = np.array([0, 1, *range(11, 1, -1)])
    np.testing.assert_array_equal(
        scores(new, with_sites(rows, renumbered[rows["ids"][:, 0]])), scores(old, rows)
    )
    before, after = state_of(old), state_of(new)
    np.testing.assert_array_equal(accumulators(after, "site")[renumbered], accumulators(before, "site")[:12])
    np.testing.assert_array_equal(accumulators(after, "ad")[:41], accumulators(before, "ad")[:41])
    for was, now in zip(*(model.dense_weights()["dense"] for model in (before, after)), strict=True):
        moments = before.optimizers["dense"].get_slot(was, "v"), after.optimizers["dense"].get_slot(now, "v")
        np.testing.assert_array_equal(*moments)
    assert after.optimizers["dense"].iterations.numpy() == 188


def test_a_new_token_starts_as_the_unknown_one_that_it_was(tmp_path):
    spec = make_spec().model_copy(deep=True)
    spec.table("site").reserved = 4
    old = make_job(tmp_path / "old", spec=spec, keys={"site": SITES[:8]})
    train(old)
    spec.table("site").rows = 14
    new = make_job(
        tmp_path / "new", spec=spec, keys={"site": [7, 8, *SITES[:8]]}, after=old, training=NO_STEPS
    )
    assert train(new).carried_over == pytest.approx(58 / 60)
    rows = make_rows(spec, 3)
    # Keys 7 and 8 were in unknown rows 1 + 7 % 3 and 1 + 8 % 3, and the first known token moved by two.
    np.testing.assert_array_equal(
        scores(new, with_sites(rows, [4, 5, 6])), scores(old, with_sites(rows, [2, 3, 4]))
    )
    fresh = new.config.training.embedding_optimizer.initial_accumulator
    assert (accumulators(state_of(new), "site")[4:6] == fresh).all()


def test_dropped_rows_lower_the_share_that_is_carried_over(tmp_path, live):
    spec = make_spec().model_copy(deep=True)
    spec.table("site").rows = 6
    job = make_job(tmp_path, spec=spec, keys={"site": SITES[:4]}, after=live, training=NO_STEPS)
    assert train(job).carried_over == pytest.approx(52 / 58)


def test_training_goes_on_with_another_optimizer_for_one_pass(tmp_path, live):
    training = {"embedding_optimizer": {"name": "adam"}, "dense_optimizer": {"name": "nadam"}}
    job, rows = make_job(tmp_path, after=live, training=training), make_rows(make_spec(), 500, seed=1)
    assert train(job).steps == 63
    assert 0.9 < np.corrcoef(scores(job, rows), scores(live, rows))[0, 1] < 1
    assert state_of(job).optimizers["dense"].iterations.numpy() == 188 + 63


def test_an_initial_checkpoint_is_a_state_folder(tmp_path, live):
    job = make_job(tmp_path, training=NO_STEPS | {"initial_checkpoint": f"{live.output_dir}/state"})
    train(job)
    rows = make_rows(make_spec(), 50, seed=1)
    np.testing.assert_array_equal(scores(job, rows), scores(live, rows))


def test_a_saved_model_with_the_first_releases_spec_gains_a_column(tmp_path, live):
    old = live.model_copy(update={"output_dir": shutil.copytree(live.output_dir, f"{tmp_path}/old")})
    unnamed = make_spec().model_dump_json(exclude={"dense_names"})
    (tmp_path / "old/state/features.json").write_text(unnamed)
    spec = make_spec(MULTI_HOT)
    job = make_job(tmp_path, columns=MULTI_HOT, spec=spec, after=old, training=NO_STEPS)
    assert train(job).carried_over == pytest.approx(58 / 88)
    rows = make_rows(spec, 200, seed=1)
    without_tags = rows | {"ids": rows["ids"][:, [0, 1, 5]]}
    np.testing.assert_allclose(scores(job, rows), scores(live, without_tags), atol=1e-6)


def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, live):
    training, larger = {"initial_checkpoint": f"{live.output_dir}/state"}, make_spec().model_copy(deep=True)
    larger.table("ad").rows = 99
    listed = make_spec()
    listed.features[1] = listed.features[1].model_copy(update={"multi_hot": True})
    for settings, message in [
        ({"model": {"embedding_dim": 2}}, r"model\.embedding_dim was 4, and is now 2"),
        ({"spec": larger}, "table 'ad' was hash with 41 rows"),
        ({"spec": listed}, "ad was one value in the hash table 'ad', and is now a list"),
        ({"training": {"initial_checkpoint": str(tmp_path)}}, r"has no state\.json"),
    ]:
        with pytest.raises(ConfigError, match=rf"training\.initial_checkpoint: .*{message}"):
            train(make_job(tmp_path, **{"training": training} | settings))
