import json
from datetime import UTC, datetime, timedelta

import pytest
from google.cloud import aiplatform_v1 as sdk

from clickrank.config.vertex import ScheduleConfig
from pipeline.runners.vertex.schedules import next_runs
from tests.cloud.fixtures import ACCOUNT
from tests.cloud.vertex_server import PARENT

CHANGE = ("--set", "training.seed=1")


@pytest.fixture
def schedule(cli, config_file):
    def run(action, *arguments):
        code, out, err = cli("schedule", action, config_file, *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


def only(vertex):
    (found,) = vertex.schedules.values()
    return found


def test_next_runs_keep_local_time_across_a_clock_change():
    times = ScheduleConfig(cron="30 4 * * *", time_zone="Europe/Paris")
    ticks = next_runs(times, datetime(2026, 3, 27, 12, tzinfo=UTC))
    assert [f"{tick.astimezone(UTC):%d %H:%M}" for tick in ticks] == ["28 03:30", "29 02:30", "30 02:30"]


def test_applying_twice_leaves_one_schedule_whose_runs_never_overlap(schedule, vertex):
    first, second = schedule("apply"), schedule("apply")
    assert (first["change"], second["change"], first["id"]) == ("created", "unchanged", second["id"])
    assert [tick[11:16] for tick in first["next_runs"]] == ["04:30"] * 3
    made = only(vertex)
    assert (made.cron, made.max_concurrent_active_run_count) == ("TZ=Europe/Paris 30 4 * * *", 1)
    request = made.create_pipeline_job_request
    assert (request.pipeline_job.service_account, request.pipeline_job_id) == (ACCOUNT, "")


def test_a_new_time_changes_the_schedule_in_place(schedule, vertex):
    first, second = schedule("apply"), schedule("apply", "--set", "vertex.schedule.cron=0 6 * * *")
    assert (second["change"], second["id"]) == ("updated", first["id"])
    assert only(vertex).cron == "TZ=Europe/Paris 0 6 * * *"


def test_a_new_config_replaces_the_schedule_with_no_gap(schedule, vertex):
    first, second = schedule("apply"), schedule("apply", *CHANGE)
    assert second["change"] == "replaced" and second["id"] != first["id"]
    assert (list(vertex.schedules), vertex.fewest_schedules) == ([second["id"]], 1)


def test_a_refused_replacement_keeps_the_old_schedule(schedule, cli, config_file, vertex):
    first = schedule("apply")
    vertex.fail("create_schedule", 403)
    code, _, err = cli("schedule", "apply", config_file, *CHANGE)
    assert (code, list(vertex.schedules)) == (1, [first["id"]]) and "roles/aiplatform.user" in err


def test_an_interrupted_replacement_is_finished_by_the_next_apply(schedule, cli, config_file, vertex):
    first = schedule("apply")
    vertex.fail("delete_schedule", 403, times=1)
    assert (cli("schedule", "apply", config_file, *CHANGE)[0], len(vertex.schedules)) == (1, 2)
    assert [schedule("apply", *CHANGE)["id"]] == list(vertex.schedules) != [first["id"]]


def test_a_replacement_waits_for_the_old_schedules_run(schedule, vertex):
    schedule("apply")
    old, seen = only(vertex), []
    old.next_run_time = datetime.now(UTC) + timedelta(seconds=15)
    vertex.pipeline_jobs["due"] = sdk.PipelineJob(name="due", state="PIPELINE_STATE_CANCELLED")

    def on_poll(job):  # The run is due, runs, and ends.
        seen.append(len(vertex.schedules))
        if len(seen) == 2:
            old.next_run_time += timedelta(days=1)
            job.schedule_name, job.state = old.name, "PIPELINE_STATE_RUNNING"
        if len(seen) == 5:
            job.state = "PIPELINE_STATE_SUCCEEDED"

    vertex.on_poll = on_poll
    assert (schedule("apply", *CHANGE)["change"], seen) == ("replaced", [1] * 5)


@pytest.mark.parametrize("code", [429, 503])
def test_lost_answers_do_no_harm(schedule, vertex, code):
    for method in ("create_schedule", "pause_schedule", "resume_schedule", "delete_schedule"):
        vertex.fail(method, code, times=1, after=True)
    vertex.fail("list_schedules", code, times=2)
    assert [schedule("apply")["id"]] == list(vertex.schedules)
    states = [schedule(action)[0]["state"] for action in ("pause", "resume", "delete")]
    assert (states, vertex.schedules) == (["paused", "active", "deleted"], {})


def test_a_paused_schedule_stays_paused_until_it_is_resumed(schedule, vertex):
    schedule("apply")
    assert schedule("pause") == schedule("pause")
    replaced = schedule("apply", *CHANGE)
    assert (replaced["state"], replaced["next_runs"], only(vertex).state.name) == ("paused", [], "PAUSED")
    schedule("resume")
    assert (only(vertex).state.name, only(vertex).catch_up) == ("ACTIVE", False)


def test_lists_follow_pages_and_other_schedules_are_left_alone(schedule, cli, config_file, vertex):
    names = ["nightly export", "clickrank ads-ctr", *(f"clickrank ads-ctr-{n} {'0' * 12}" for n in range(3))]
    for number, name in enumerate(names):
        other = sdk.Schedule(name=f"{PARENT}/schedules/{number}", display_name=name, state="ACTIVE")
        vertex.schedules[str(number)] = other
    assert [schedule("apply")["change"] for _ in range(2)] == ["created", "unchanged"]
    assert [found["model"] for found in schedule("list")] == [
        "ads-ctr",
        "ads-ctr-0",
        "ads-ctr-1",
        "ads-ctr-2",
    ]
    assert "TZ=Europe/Paris 30 4 * * *" in cli("schedule", "list", config_file)[1]
    assert (len(schedule("delete")), schedule("delete")) == (1, [])
    assert [found.display_name for found in vertex.schedules.values()] == names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["apply", "--set", "gate.override=Once."], "gate.override: is for one run"),
        (["apply", "--set", "window.as_of=3"], "window.as_of: is for one run"),
        (["apply", "--set", "vertex.schedule=null"], "vertex.schedule.cron: must be set"),
        (["apply", "--set", "vertex.image=clickrank:latest"], "not pinned by digest"),
        (["pause"], "has no schedule"),
    ],
)
def test_mistakes_change_nothing(cli, config_file, vertex, arguments, message):
    code, _, err = cli("schedule", *arguments, config_file)
    assert (code, vertex.schedules) == (2, {}) and message in err


def test_a_dry_run_shows_the_times_and_sends_nothing(cli, config_file, vertex):
    code, out, err = cli("schedule", "apply", config_file, "--dry-run")
    assert (code, vertex.calls, err.count("04:30")) == (0, [], 3)
    assert sdk.Schedule.from_json(out).cron == "TZ=Europe/Paris 30 4 * * *"
