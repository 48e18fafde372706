from apache_beam.options.pipeline_options import PipelineOptions

from pipeline.runners.vertex.dataflow import dataflow_args
from tests.cloud.fixtures import ACCOUNT, IMAGE, KEY

SUBNETWORK = "regions/us-central1/subnetworks/private"


def test_beam_knows_every_option_and_reads_it_as_meant(cloud_config):
    config = cloud_config(f"vertex.dataflow={{max_workers: 7, public_ips: false, subnetwork: {SUBNETWORK}}}")
    unknown_too = PipelineOptions(dataflow_args(config)).get_all_options(True, retain_unknown_options=True)
    assert unknown_too.keys() <= PipelineOptions([]).get_all_options().keys()
    expected = {
        "runner": "DataflowRunner",
        "project": "my-project",
        "region": "us-central1",
        "temp_location": "gs://bucket/work/dataflow",
        "sdk_container_image": IMAGE,
        "sdk_location": "container",
        "machine_type": "n2-standard-4",
        "max_num_workers": 7,
        "subnetwork": SUBNETWORK,
        "use_public_ips": False,
        "service_account_email": ACCOUNT,
        "dataflow_kms_key": KEY,
        "labels": ["team=ads", "clickrank-model=ads-ctr"],
    }
    assert {key: unknown_too[key] for key in expected} == expected


def test_dataflow_needs_its_section_and_a_bucket(cloud_config, tmp_path):
    assert dataflow_args(cloud_config()) is None
    assert dataflow_args(cloud_config("vertex.dataflow={}", f"workdir={tmp_path}")) is None
