"""What stands between a client and the container on a Vertex AI endpoint."""

import contextlib
import json
import os
import subprocess
import sys

import requests
from google.cloud import aiplatform_v1 as sdk
from google.protobuf import json_format

from clickrank import storage
from tests.cloud.services import HOST, ROOT, free_port, wait_for
from tests.cloud.vertex_server import expanded


def predict(post, body):
    """The answer of `ENDPOINT:predict`. `post` sends a JSON value to the container's predict route.

    Both directions pass through the SDK's PredictRequest and PredictResponse. So a request has only
    `instances` and `parameters`, an answer only `predictions` and `metadata`, and every number is a float.
    """
    request = json_format.ParseDict(body, sdk.PredictRequest.pb()())
    assert request.instances, "PredictRequest.instances is required"
    answer = post(json.loads(json_format.MessageToJson(request), parse_int=float))
    assert answer.status_code == 200, answer.text
    assert "predictions" in answer.json(), "Custom container requirements: an answer has `predictions`"
    response = json_format.ParseDict(answer.json(), sdk.PredictResponse.pb()(), ignore_unknown_fields=True)
    return json_format.MessageToDict(response)


@contextlib.contextmanager
def replica(model, folder):
    """Runs a model version's own command in an empty folder, with only what the image and Vertex AI set.

    Gives its URL once the startup probe passes. The variables are those of "Custom container requirements".
    """
    container, port = model.container_spec, str(free_port())
    copy = f"gs://bucket/vertex-copy-{port}"  # The service hands over a copy, away from the work folder.
    storage.copy_tree(model.artifact_uri, copy)
    variables = {
        "AIP_STORAGE_URI": copy,
        "AIP_HTTP_PORT": port,
        "AIP_HEALTH_ROUTE": container.health_route,
        "AIP_PREDICT_ROUTE": container.predict_route,
    }
    image = {"PATH": os.path.dirname(sys.executable), "PYTHONPATH": str(ROOT), "HOME": str(folder)}
    emulator = {"STORAGE_EMULATOR_HOST": os.environ["STORAGE_EMULATOR_HOST"]}
    command = [*expanded(container, variables), "--host", HOST, "--grpc-port", "0"]
    url, log = f"http://{HOST}:{port}", folder.with_suffix(".log")

    def probe():
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(url + container.startup_probe.http_get.path).ok

    folder.mkdir()
    with (
        log.open("w") as stream,
        subprocess.Popen(command, cwd=folder, env=variables | image | emulator, stderr=stream) as process,
    ):
        try:
            wait_for(probe, [process], log)
            yield url
        finally:
            process.terminate()
    assert process.returncode == 0, log.read_text()
