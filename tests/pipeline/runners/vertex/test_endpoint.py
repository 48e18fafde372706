"""Releases and rollbacks through the real ledger, in a bucket, with the endpoint's hook."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from clickrank import storage
from clickrank.config import load_config
from clickrank.config.remembered import remember
from clickrank.errors import ClickrankError
from clickrank.releases.ledger import Ledger, LiveChangedError
from clickrank.releases.record import Release
from clickrank.storage import store
from pipeline.platforms import open_platform
from pipeline.runners.vertex.readiness import check_services
from tests.cloud.fixtures import ACCOUNT, IMAGE, KEY, WORKDIR
from tests.cloud.vertex_server import expanded


def candidate(ledger, name):
    model = storage.join(ledger.workdir.archives, name, "model")
    storage.write_bytes(f"{model}/saved_model.pb", name.encode())
    store.seal(model)
    live = ledger.live()
    return Release(
        version=0, created=datetime.now(UTC), run_id=name, archive=name, previous=live and live.version
    )


def release(ledger, *names):
    return [ledger.push(candidate(ledger, name)) for name in names][-1]


def deployer(config):
    return open_platform(config).deployer()


@pytest.fixture
def ledger_with(cloud_config):
    def make(settings="{}", *sets):
        config = cloud_config(f"vertex.endpoint={settings}", *sets)
        remember(config)
        return Ledger(config, deployer(config))

    return make


def test_a_local_work_folder_never_deploys(cloud_config, tmp_path):
    assert deployer(cloud_config("vertex.endpoint={}", f"workdir={tmp_path}")) is None
    assert deployer(cloud_config()) is None


def test_releases_are_versions_of_one_model_served_by_our_image(vertex, ledger_with):
    release(ledger_with("{min_replicas: 2, max_replicas: 5}"), "a", "b")

    assert vertex.traffic() == {"b": 100}
    assert [(v.name.split("/")[-1], v.version_id) for v in vertex.versions] == [
        ("ads-ctr", "1"),
        ("ads-ctr", "2"),
    ]
    model, endpoint = vertex.versions[1], vertex.endpoints["ads-ctr"]
    assert "default" in model.version_aliases
    assert model.artifact_uri == f"{WORKDIR}/releases/b/model"
    assert (model.container_spec.image_uri, model.container_spec.command) == (IMAGE, ["clickrank", "serve"])
    assert model.encryption_spec.kms_key_name == endpoint.encryption_spec.kms_key_name == KEY
    resources = endpoint.deployed_models[0].dedicated_resources
    assert (resources.min_replica_count, resources.max_replica_count) == (2, 5)


def served_config(model):
    """The config that a version's command gives `clickrank serve`."""
    command = expanded(model.container_spec, {"AIP_HTTP_PORT": "8080"})
    return load_config(sets=[command[at + 1] for at, word in enumerate(command) if word == "--set"])


def test_the_container_runs_as_the_users_account(vertex, ledger_with):
    release(ledger_with(), "a")
    assert vertex.endpoints["ads-ctr"].deployed_models[0].service_account == ACCOUNT


def test_the_container_may_take_as_long_to_load_as_the_deployment(vertex, ledger_with):
    release(ledger_with("{timeout_minutes: 600}"), "a")
    container = vertex.versions[0].container_spec
    probe = container.startup_probe
    assert (probe.http_get.path, probe.http_get.port) == ("/health", container.ports[0].container_port)
    assert probe.period_seconds * probe.failure_threshold >= container.deployment_timeout.seconds == 7200


def test_the_container_knows_the_columns_that_no_model_reads(vertex, ledger_with):
    kinds = {"click": "label", "ad": "categorical", "price": "dense", "slot": "position", "visit": "group"}
    kinds |= {"$(AIP_HTTP_PORT) $$ 🙂": "key", "country": "slice", "shown": "time"}
    columns = json.dumps([{"name": name, "kind": kind} for name, kind in kinds.items()], ensure_ascii=False)
    release(ledger_with("{}", f"data.columns={columns}", "serving.workers=3"), "a")
    config = served_config(vertex.versions[0])
    assert {column.name for column in config.data.columns} >= kinds.keys() - {"price"}
    assert (config.name, config.serving.workers) == ("Ads_CTR", 3)


def test_the_container_polls_the_side_tables_and_knows_how_late_a_click_may_be(vertex, ledger_with):
    table = "{path: gs://bucket/items, key: C7, columns: [{name: brand, kind: categorical}]}"
    release(ledger_with("{}", f"data.side_tables.items={table}", "window.label_delay=2h"), "a")
    config = served_config(vertex.versions[0])
    assert (config.data.side_tables["items"].path, config.window.label_delay) == ("gs://bucket/items", "2h")


@pytest.mark.parametrize("replicas", ["{max_replicas: 2}", "{canary_percent: 10}"])
def test_live_counts_on_several_replicas_need_a_redis(cloud_config, replicas):
    live = ["data.columns.at.kind=time", "window.learn_newest=true", "counters={enabled: true, live: true}"]
    check_services(cloud_config(*live, "vertex.endpoint={}"))
    with pytest.raises(ClickrankError, match="Name a Redis"):
        check_services(cloud_config(*live, f"vertex.endpoint={replicas}"))
    check_services(cloud_config(*live, f"vertex.endpoint={replicas}", "serving.feedback.journal=rediss://r"))


def test_a_restored_version_accepts_the_columns_that_came_after_it(vertex, ledger_with):
    release(ledger_with(), "a")
    release(ledger := ledger_with("{}", "data.columns.price.kind=dense"), "b")
    ledger.rollback()
    [deployed] = vertex.endpoints["ads-ctr"].deployed_models
    model = vertex.versions[int(deployed.model_version_id) - 1]
    assert vertex.traffic() == {"a": 100} and "price" in served_config(model).serving.ignored_columns


def test_a_rollback_moves_traffic_back_without_a_new_upload(vertex, ledger_with):
    ledger = ledger_with()
    release(ledger, "a", "b")
    assert ledger.rollback().version == 3
    assert vertex.traffic() == {"a": 100}
    assert len(vertex.versions) == 2 and "default" in vertex.versions[0].version_aliases


def test_a_kept_version_makes_a_rollback_one_update(vertex, ledger_with):
    ledger = ledger_with("{keep_deployed: 1}")
    release(ledger, "a", "b", "c")
    assert vertex.traffic() == {"b": 0, "c": 100}
    vertex.calls.clear()
    ledger.rollback()
    assert vertex.traffic() == {"b": 100, "c": 0}
    assert not {"upload_model", "deploy_model"} & set(vertex.calls)
    release(ledger, "d")
    assert vertex.traffic() == {"b": 0, "d": 100}


def test_a_canary_shares_traffic_with_the_release_before_it(vertex, ledger_with):
    ledger = ledger_with("{canary_percent: 10}")
    for name, shares in {"a": {"a": 100}, "b": {"a": 90, "b": 10}, "c": {"b": 90, "c": 10}}.items():
        release(ledger, name)
        assert vertex.traffic() == shares
    ledger.rollback()
    assert vertex.traffic() == {"b": 100}
    release(ledger, "d")
    assert vertex.traffic() == {"b": 90, "d": 10}


def test_promote_ends_a_canary_from_the_work_folder_alone(vertex, ledger_with, cli):
    release(ledger_with("{canary_percent: 10}"), "a", "b")
    code, out, _ = cli("promote", "--workdir", WORKDIR, "--json")
    assert (code, json.loads(out), vertex.traffic()) == (
        0,
        {"version": 2, "traffic_percent": 100},
        {"b": 100},
    )


@pytest.mark.parametrize("fault", ["upload_model", "deploy_model", "update_endpoint", "timeout"])
def test_a_failed_deploy_leaves_the_old_model_live_and_the_ledger_true(vertex, ledger_with, fault):
    release(ledger_with(), "a")
    if fault == "update_endpoint":
        vertex.fail(fault, 403, "Permission denied.")
    elif fault == "timeout":
        vertex.stuck_operations.add("deploy_model")
    else:
        vertex.failing_operations[fault] = (9, "Model server exited unexpectedly.")
    ledger = ledger_with("{timeout_minutes: 0.01}" if fault == "timeout" else "{}")

    with pytest.raises(ClickrankError, match="cannot deploy version 2 to the endpoint ads-ctr"):
        release(ledger, "b")
    vertex.mend()
    vertex.stuck_operations.clear()  # The deployment that we gave up on now succeeds.
    vertex.failing_operations.clear()
    ledger.settle()
    assert (ledger.live().archive, ledger.serving.versions(), vertex.traffic()["a"]) == ("a", [1], 100)

    assert release(ledger_with(), "c").version == 3
    assert vertex.traffic() == {"c": 100}


@pytest.mark.parametrize("method", ["create_endpoint", "upload_model", "deploy_model", "update_endpoint"])
@pytest.mark.parametrize(("code", "after"), [(429, False), (503, True)])
def test_passing_faults_and_lost_answers_deploy_once(vertex, ledger_with, method, code, after):
    vertex.fail(method, code, times=1, after=after)
    release(ledger_with(), "a")
    assert vertex.traffic() == {"a": 100} and len(vertex.versions) == 1


def test_traffic_that_moved_unheard_counts_as_a_release(vertex, ledger_with):
    ledger = ledger_with()
    release(ledger, "a")
    vertex.fail("update_endpoint", 503, after=True)
    release(ledger, "b")
    assert (ledger.live().archive, vertex.traffic()) == ("b", {"b": 100})


def test_a_failed_undeploy_does_not_undo_the_release(vertex, ledger_with):
    ledger = ledger_with()
    vertex.fail("undeploy_model", 403, times=1)
    release(ledger, "a", "b")
    assert (ledger.live().archive, vertex.traffic()) == ("b", {"a": 0, "b": 100})
    release(ledger, "c")
    assert vertex.traffic() == {"c": 100}


def test_a_push_killed_after_its_deploy_is_finished_with_the_same_shares(vertex, bucket, ledger_with):
    ledger = ledger_with("{canary_percent: 10}")
    release(ledger, "a")
    bucket.fail("rewrite", 403, times=1)
    with pytest.raises(PermissionError):
        release(ledger, "b")
    ledger.settle()
    assert (ledger.live().archive, vertex.traffic()) == ("b", {"a": 90, "b": 10})
    assert vertex.calls.count("deploy_model") == 2


def test_a_new_work_folder_does_not_serve_the_old_ones_first_release(vertex, ledger_with):
    release(ledger_with(), "a")
    release(ledger_with("{}", "workdir=gs://bucket/fresh"), "b")
    assert vertex.traffic() == {"b": 100}


def test_a_model_that_someone_else_deployed_stays_deployed(vertex, ledger_with):
    ledger = ledger_with("{canary_percent: 5}")
    release(ledger, "theirs")
    vertex.endpoints["ads-ctr"].deployed_models[0].display_name = "the previous system"
    release(ledger, "a")
    assert vertex.traffic() == {"theirs": 95, "a": 5}
    release(ledger, "b")
    assert vertex.traffic() == {"theirs": 0, "a": 95, "b": 5}


def test_of_two_runs_that_beat_the_same_release_one_goes_live(vertex, ledger_with):
    ledger = ledger_with()
    release(ledger, "a")

    def push(rival):
        try:
            return ledger_with().push(rival).archive
        except LiveChangedError:
            return None

    with ThreadPoolExecutor(2) as pool:
        (winner,) = filter(None, pool.map(push, [candidate(ledger, "b"), candidate(ledger, "c")]))
    assert [entry.archive for entry in ledger.releases()] == ["a", winner]
    assert vertex.traffic() == {winner: 100}


def test_a_slow_deployer_that_lost_keeps_no_share_beside_a_canary(vertex, ledger_with, cloud_config):
    ledger = ledger_with("{canary_percent: 10}")
    release(ledger, "a")
    config = cloud_config("vertex.endpoint={canary_percent: 10}")

    def overtaken(entry, model_dir):
        if entry.archive == "slow":
            vertex.fail("upload_model", 403, times=1)
            release(ledger, "b")
        deployer(config)(entry, model_dir)

    with pytest.raises(LiveChangedError, match="abandoned version 2"):
        release(Ledger(config, overtaken), "slow")
    assert ([entry.archive for entry in ledger.releases()], vertex.traffic()) == (["a", "b"], {"b": 100})


def test_a_claim_whose_answer_was_lost_is_still_ours(bucket, cloud_config):
    ledger = Ledger(cloud_config())
    first = candidate(ledger, "a")
    bucket.fail("upload", 503, times=1, after=True)
    assert ledger.push(first).version == ledger.live().version == 1
