from clickrank import storage
from clickrank.releases.serving_folder import ServingFolder
from tests.cloud.fixtures import bucket  # noqa: F401


def test_a_version_appears_in_a_bucket_after_its_slowest_copy_and_gets_its_graph_last(bucket):  # noqa: F811
    sizes = {"assets/ids": 10, "saved_model.pb": 5000, "variables/data": 1000, "variables/index": 10}
    for name, size in sizes.items():
        storage.write_bytes(f"gs://bucket/model/{name}", bytes(size))
    ServingFolder("gs://bucket/serving", lambda version: True).publish("gs://bucket/model", 1)
    copied = [name.removeprefix("serving/1/") for name in bucket.objects if name.startswith("serving/")]
    assert (copied[0], copied[-1], set(copied)) == ("variables/data", "saved_model.pb", set(sizes))
