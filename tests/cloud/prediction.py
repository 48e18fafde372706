"""What stands between a client and the container on a Vertex AI endpoint."""

import json

from google.cloud import aiplatform_v1 as sdk
from google.protobuf import json_format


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
