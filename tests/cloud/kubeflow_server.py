"""Kubeflow Pipelines' v2beta1 API. Requests are parsed with the models of its generated client."""

import json
import re
from types import SimpleNamespace

import kfp_server_api
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2

from tests.cloud.loopback import Loopback, json_reply, require

API = "/apis/v2beta1"


def parsed(request, model):
    """The body, provided that the model and the spec's protos know each of its keys."""
    body, client = json.loads(request.body), kfp_server_api.ApiClient()
    known = client.sanitize_for_serialization(client.deserialize(SimpleNamespace(data=request.body), model))
    require(known.keys() == body.keys(), "Unknown field.", model)
    require(body.get("display_name"), "No display name.", f"{model}.display_name")
    spec = body["pipeline_spec"]
    json_format.ParseDict(spec.get("platform_spec", {}), pipeline_spec_pb2.PlatformSpec())
    json_format.ParseDict(spec.get("pipeline_spec", spec), pipeline_spec_pb2.PipelineSpec())
    return body


def check_cron(line):
    """KFP parses a line with github.com/robfig/cron. Its spec.go has the bounds."""
    bounds = ((0, 59), (0, 59), (0, 23), (1, 31), (1, 12), (0, 6))
    for field, (low, high) in zip(line.split(), bounds, strict=True):
        for item in field.split(","):
            ends = [low, *map(int, re.findall(r"\d+", item.partition("/")[0])), high]
            require(ends == sorted(ends), f"{item} is out of range.", "robfig/cron parser.go, getRange")


class KubeflowServer(Loopback):
    ROUTES = (
        ("GET", f"{API}/healthz", "nothing"),
        ("GET", f"{API}/experiments", "experiments"),
        ("GET", f"{API}/runs", "list_runs"),
        ("POST", f"{API}/runs", "create_run"),
        ("GET", f"{API}/runs/(?P<id>[^/]+)", "get_run"),
        ("GET", f"{API}/recurringruns", "list_jobs"),
        ("POST", f"{API}/recurringruns", "create_job"),
        ("POST", f"{API}/recurringruns/(?P<id>\\w+):(?P<action>enable|disable)", "switch"),
        ("DELETE", f"{API}/recurringruns/(?P<id>\\w+)", "delete_job"),
    )

    def __init__(self):
        super().__init__()
        self.runs, self.jobs = [], {}

    def nothing(self, _request):
        return json_reply({})

    def experiments(self, _request):
        return json_reply({"experiments": [{"experiment_id": "e", "display_name": "clickrank"}]})

    def list_runs(self, request):
        name = json.loads(request.query["filter"])["predicates"][0]["stringValue"]
        return json_reply({"runs": [run for run in self.runs if run["display_name"] == name]})

    def create_run(self, request):
        self.runs.append(parsed(request, "V2beta1Run") | {"run_id": f"r{len(self.runs)}", "state": "FAILED"})
        return json_reply(self.runs[-1])

    def get_run(self, request):
        return json_reply(self.runs[int(request.path["id"][1:])])

    def list_jobs(self, _request):
        return json_reply({"recurringRuns": list(self.jobs.values())})

    def create_job(self, request):
        job, name = parsed(request, "V2beta1RecurringRun"), f"j{len(self.calls)}"
        check_cron(job["trigger"]["cron_schedule"]["cron"])
        require(
            1 <= int(job["max_concurrency"]) <= 10, "Out of range.", "V2beta1RecurringRun.max_concurrency"
        )
        self.jobs[name] = job | {"recurring_run_id": name, "status": job["mode"] + "D"}
        return json_reply(self.jobs[name])

    def switch(self, request):
        self.jobs[request.path["id"]]["status"] = request.path["action"].upper() + "D"
        return json_reply({})

    def delete_job(self, request):
        del self.jobs[request.path["id"]]
        return json_reply({})
