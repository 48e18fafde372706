import pytest

from clickrank.config import load_config
from clickrank.errors import ConfigError

READY = ("vertex.project=my-project", "vertex.image=registry.example/clickrank:1")
V5E = "machine_type: ct5lp-hightpu-4t, image: tpu"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("schedule.cron='* * * *'", "five cron fields"),
        ("schedule.cron='0 0 4 * * *'", "five cron fields"),
        ("schedule.cron='@daily'", "five cron fields"),
        ("schedule.cron='0 4 L * *'", "five cron fields"),
        ("schedule.cron='TZ=UTC 0 4 * * *'", "the zone goes in time_zone"),
        ("schedule.cron='0 24 * * *'", "no time that ever comes"),
        ("schedule.cron='0 4 30 2 *'", "no time that ever comes"),
        ("schedule.cron='*/0 4 * * *'", "no time that ever comes"),
        ("schedule={cron: '0 4 * * *', time_zone: Paris}", "IANA time zone"),
        ("schedule={cron: '0 4 * * *', time_zone: ../../etc/passwd}", "IANA time zone"),
        ("labels={Team: ads}", "is no label"),
        ("labels={team: 'a b'}", "is no label"),
        ("labels={clickrank-model: x}", "reserved"),
        ("steps={Train: {cpu: 8}}", "'Trainer'"),
        ("api_endpoint=http://example.com", "vertex.api_endpoint"),
        ("image='clickrank --privileged'", "vertex.image"),
        ("encryption_key=projects/p/locations/europe-west4/keyRings/r/cryptoKeys/k", "a key in us-central1"),
        (f"training={{{V5E}}}", "tpu_topology: must be 2x2"),
        (f"training={{{V5E}, tpu_topology: 2x2, workers: 2}}", "workers: must be 1"),
        (f"training={{{V5E}, tpu_topology: 2x2, accelerator_type: TPU_V3}}", "must be left out"),
        ("training={machine_type: ct5lp-hightpu-4t, tpu_topology: 2x2}", "`tpu` target"),
        ("training={machine_type: ct6e-standard-4t}", "TensorFlow trains on these TPUs"),
        ("training={machine_type: cloud-tpu, accelerator_type: TPU_V3, image: tpu}", "accelerator_count 8"),
        ("training={accelerator_count: 2}", "needs accelerator_type"),
        ("endpoint={min_replicas: 3, max_replicas: 2}", "at least min_replicas"),
        ("endpoint={canary_percent: 100}", "vertex.endpoint.canary_percent"),
    ],
)
def test_what_the_services_would_refuse_is_refused_here(setting, message):
    with pytest.raises(ConfigError, match=message):
        load_config(sets=[*READY, f"vertex.{setting}"])


@pytest.mark.parametrize("line", ["30 4 * * *", "*/15 0-6,22 1 JAN-jun mon", " 0  4 29 2 * ", "0 4 * * 7"])
def test_cron_lines_that_work_are_kept(line):
    config = load_config(sets=[f"vertex.schedule.cron='{line}'"])
    assert config.vertex.schedule.cron.split(" ") == line.split()


def test_a_service_needs_a_project_and_an_image():
    with pytest.raises(ConfigError, match=r"vertex.endpoint needs vertex.project and vertex.image"):
        load_config(sets=["vertex.endpoint={}"])
