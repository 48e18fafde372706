"""Vertex AI's REST API, on the routes of its v1 discovery document.

Each request is parsed, strictly, into the SDK's own type. A rule cites the field of that SDK whose
documentation states it, or a page under https://cloud.google.com/vertex-ai/docs/.
"""

import base64
import itertools
import re
import zoneinfo
from datetime import UTC, datetime, timedelta

from google.cloud import aiplatform_v1 as sdk
from google.longrunning import operations_pb2
from google.protobuf import empty_pb2, json_format
from kfp.pipeline_spec import pipeline_spec_pb2

from tests.cloud.loopback import Loopback, Refusal, json_reply, require

PARENT = "projects/123456/locations/us-central1"
"""The service answers with the project's number, whatever id it was asked by."""
PAGE = 2
_IN = r"/v1/(?P<parent>projects/[^/]+/locations/[^/]+)/"


def _one(collection, key="name", verb=""):
    return rf"/v1/(?P<{key}>projects/[^/]+/locations/[^/]+/{collection}/[^/:]+){verb}"


def _id(name):
    return name.rsplit("/", 1)[1]


def check_resource(resource):
    kind = type(resource).__name__
    require(0 < len(resource.display_name) <= 128, "Bad display name.", f"{kind}.display_name")
    for key, value in resource.labels.items():
        valid = re.fullmatch(r"[a-z][a-z0-9_-]{0,63}=[a-z0-9_-]{0,64}", f"{key}={value}")
        require(valid, f"Bad label {key}.", f"{kind}.labels")
    key = resource.encryption_spec.kms_key_name
    require(not key or "/locations/us-central1/" in key, "Wrong region.", "EncryptionSpec.kms_key_name")


def check_network(network, source):
    require(re.fullmatch(r"(projects/\d+/global/networks/[^/]+)?", network), "Bad network.", source)


def check_cron(line):
    match = re.fullmatch(r"(?:(?:CRON_)?TZ=(\S+) )?\S+( \S+){4}", line)
    require(match and (match[1] or "UTC") in zoneinfo.available_timezones(), "Bad cron.", "Schedule.cron")


def check_container(container):
    in_registry = re.match(r"[\w.-]*(docker\.pkg\.dev|gcr\.io)/", container.image_uri)
    require(in_registry, "The image is not in Artifact Registry.", "ModelContainerSpec.image_uri")
    timeout = container.deployment_timeout or timedelta()
    require(timeout <= timedelta(hours=2), "Too long.", "ModelContainerSpec.deployment_timeout")
    if probe := container.startup_probe:
        require(probe.period_seconds < probe.timeout_seconds, "Bad period.", "Probe.period_seconds")
        require(0 < probe.http_get.port < 1 << 16, "Bad port.", "Probe.HttpGetAction.port")


def expanded(container, variables):
    """The command as the container gets it: `$(NAME)` is a variable, and `$$` is `$` (ModelContainerSpec)."""

    def expand(match):
        return "$" if match[0] == "$$" else variables.get(match[1], match[0])

    return [re.sub(r"\$\$|\$\((\w+)\)", expand, text) for text in (*container.command, *container.args)]


class VertexServer(Loopback):
    """A route's fourth item is the request's field that the body fills; `*` is the whole request."""

    ROUTES = (
        ("GET", r"/v1/(?P<name>projects/[^/]+/secrets/[^/]+)/versions/latest:access", "access_secret", None),
        ("POST", _IN + "pipelineJobs", "create_pipeline_job", "pipelineJob"),
        ("GET", _IN + "pipelineJobs", "list_pipeline_jobs", None),
        ("GET", _one("pipelineJobs"), "get_pipeline_job", None),
        ("POST", _IN + "schedules", "create_schedule", "schedule"),
        ("GET", _IN + "schedules", "list_schedules", None),
        ("GET", _one("schedules"), "get_schedule", None),
        ("PATCH", _one("schedules", "_"), "update_schedule", "schedule"),
        ("DELETE", _one("schedules"), "delete_schedule", None),
        ("POST", _one("schedules", verb=":pause"), "pause_schedule", "*"),
        ("POST", _one("schedules", verb=":resume"), "resume_schedule", "*"),
        ("POST", _IN + "customJobs", "create_custom_job", "customJob"),
        ("GET", _IN + "customJobs", "list_custom_jobs", None),
        ("GET", _one("customJobs"), "get_custom_job", None),
        ("POST", _one("customJobs", verb=":cancel"), "cancel_custom_job", "*"),
        ("POST", _IN + "models:upload", "upload_model", "*"),
        ("GET", _one("models"), "get_model", None),
        ("POST", _one("models", verb=":mergeVersionAliases"), "merge_version_aliases", "*"),
        ("POST", _IN + "endpoints", "create_endpoint", "endpoint"),
        ("GET", _one("endpoints"), "get_endpoint", None),
        ("PATCH", _one("endpoints", "_"), "update_endpoint", "endpoint"),
        ("POST", _one("endpoints", "endpoint", ":deployModel"), "deploy_model", "*"),
        ("POST", _one("endpoints", "endpoint", ":undeployModel"), "undeploy_model", "*"),
        (
            "GET",
            _one("(?:endpoints|models|schedules)", verb=r"/operations/(?P<id>\d+)"),
            "get_operation",
            None,
        ),
    )

    def __init__(self):
        super().__init__()
        self.pipeline_jobs, self.schedules, self.custom_jobs, self.endpoints = {}, {}, {}, {}
        self.versions, self.secrets = [], {}
        self.on_poll = lambda job: None
        """Moves a PipelineJob or a CustomJob along, each time that it is asked for."""
        self.failing_operations, self.stuck_operations = {}, set()
        self.fewest_schedules, self.delay = None, 2
        self._operations, self._ids = {}, itertools.count(1000)

    def answer(self, method, request):
        self._advance()
        if method == "get_operation":
            return json_reply(json_format.MessageToDict(self._operations[request.path["id"]][0]))
        if method == "access_secret":  # Secret Manager, which shares `vertex.api_endpoint` on loopback.
            secret = self._find(self.secrets, request.path["name"])
            return json_reply({"payload": {"data": base64.b64encode(secret.encode()).decode()}})
        kind = getattr(sdk, method.title().replace("_", "") + "Request")
        message, body = kind.pb()(), next(route[3] for route in self.ROUTES if route[2] == method)
        if body:
            content = request.body.decode() or "{}"
            json_format.Parse(content if body == "*" else f'{{"{body}": {content}}}', message)
        fields = request.query | request.path
        json_format.ParseDict({key: fields[key] for key in fields if key not in ("$alt", "_")}, message)
        parsed = kind.wrap(message)
        if "_" in fields:
            getattr(parsed, body).name = fields["_"]
        reply = getattr(self, method)(parsed) or empty_pb2.Empty()
        return json_reply(
            json_format.MessageToDict(type(reply).pb(reply) if hasattr(type(reply), "pb") else reply)
        )

    def _operation(self, method, resource, effect):
        """Takes effect `self.delay` requests later."""
        number = str(next(self._ids))
        operation = operations_pb2.Operation(name=f"{resource}/operations/{number}")
        self._operations[number] = [operation, self.delay, method, effect]
        if not self.delay:
            self._advance()
        return operation

    def _advance(self):
        for entry in self._operations.values():
            operation, _, method, effect = entry
            entry[1] -= 1
            if operation.done or entry[1] > 0 or method in self.stuck_operations:
                continue
            operation.done = True
            if method in self.failing_operations:
                operation.error.code, operation.error.message = self.failing_operations[method]
            else:
                result = effect()
                operation.response.Pack(empty_pb2.Empty() if result is None else type(result).pb(result))

    def _page(self, request, items, kind, key):
        start = int(request.page_token or 0)
        more = start + PAGE < len(items)
        return kind({key: items[start : start + PAGE], "next_page_token": str(start + PAGE) if more else ""})

    def _find(self, collection, name):
        require(_id(name) in collection, f"{name} is not found.", "AIP-131", 404)
        return collection[_id(name)]

    def _check_job(self, job):
        check_resource(job)
        spec = json_format.MessageToDict(type(job).pb(job).pipeline_spec)
        parsed = json_format.ParseDict(spec, pipeline_spec_pb2.PipelineSpec())
        json_format.ParseDict(spec["deploymentSpec"], pipeline_spec_pb2.PipelineDeploymentConfig())
        require(parsed.schema_version == "2.1.0", "Unknown schema.", "PipelineSpec.schema_version")
        output = job.runtime_config.gcs_output_directory
        require(output.startswith("gs://"), "Bad output directory.", "RuntimeConfig.gcs_output_directory")
        check_network(job.network, "PipelineJob.network")

    def create_pipeline_job(self, request):
        job, name = request.pipeline_job, request.pipeline_job_id
        self._check_job(job)
        require(
            re.fullmatch(r"[a-z][a-z0-9-]{0,126}", name),
            "Bad job id.",
            "CreatePipelineJobRequest.pipeline_job_id",
        )
        require(name not in self.pipeline_jobs, f"{name} already exists.", "AIP-133", 409)
        job.name, job.state = f"{PARENT}/pipelineJobs/{name}", "PIPELINE_STATE_PENDING"
        return self.pipeline_jobs.setdefault(name, job)

    def get_pipeline_job(self, request):
        self.on_poll(job := self._find(self.pipeline_jobs, request.name))
        return job

    def list_pipeline_jobs(self, request):
        excluded = [re.fullmatch(r'state!="(\w+)"', term)[1] for term in request.filter.split(" AND ")]
        for job in self.pipeline_jobs.values():
            self.on_poll(job)
        jobs = [job for job in self.pipeline_jobs.values() if job.state.name not in excluded]
        return self._page(request, jobs, sdk.ListPipelineJobsResponse, "pipeline_jobs")

    def create_schedule(self, request):
        schedule, number = request.schedule, str(next(self._ids))
        self._check_job(schedule.create_pipeline_job_request.pipeline_job)
        parent = schedule.create_pipeline_job_request.parent
        require(parent, "The job has no parent.", "Schedule.create_pipeline_job_request")
        require(schedule.max_concurrent_run_count, "No limit.", "Schedule.max_concurrent_run_count")
        require(0 < len(schedule.display_name) <= 128, "Bad display name.", "Schedule.display_name")
        check_cron(schedule.cron)
        schedule.name, schedule.state = f"{PARENT}/schedules/{number}", "ACTIVE"
        schedule.next_run_time = datetime.now(UTC) + timedelta(hours=1)
        return self.schedules.setdefault(number, schedule)

    def list_schedules(self, request):
        schedules = list(self.schedules.values())[:: 1 if request.order_by == "create_time" else -1]
        return self._page(request, schedules, sdk.ListSchedulesResponse, "schedules")

    def get_schedule(self, request):
        return self._find(self.schedules, request.name)

    def update_schedule(self, request):
        assert request.update_mask.paths == ["cron"], "this server updates no other field"
        check_cron(request.schedule.cron)
        schedule = self._find(self.schedules, request.schedule.name)
        schedule.cron = request.schedule.cron
        return schedule

    def delete_schedule(self, request):
        self._find(self.schedules, request.name)
        del self.schedules[_id(request.name)]
        self.fewest_schedules = min(len(self.schedules), self.fewest_schedules or len(self.schedules))
        return self._operation("delete_schedule", request.name, lambda: None)

    def pause_schedule(self, request):
        require(
            self.get_schedule(request).state.name == "ACTIVE",
            "The schedule is not active.",
            "ScheduleService.PauseSchedule",
        )
        self.get_schedule(request).state = "PAUSED"

    def resume_schedule(self, request):
        require(
            self.get_schedule(request).state.name == "PAUSED",
            "The schedule is not paused.",
            "ScheduleService.ResumeSchedule",
        )
        self.get_schedule(request).state, self.get_schedule(request).catch_up = "ACTIVE", request.catch_up

    def create_custom_job(self, request):
        job, number = request.custom_job, str(next(self._ids))
        check_resource(job)
        check_network(job.job_spec.network, "CustomJobSpec.network")
        pools = job.job_spec.worker_pool_specs
        require(
            pools[0].replica_count == 1, "The first pool has one replica.", "training/distributed-training"
        )
        for pool in pools:
            machine, container = pool.machine_spec, pool.container_spec
            require(container.image_uri, "No image.", "ContainerSpec.image_uri")
            paired = bool(machine.accelerator_type) == bool(machine.accelerator_count)
            require(paired, "An accelerator needs a type and a count.", "MachineSpec.accelerator_type")
        job.name, job.state = f"{PARENT}/customJobs/{number}", "JOB_STATE_PENDING"
        return self.custom_jobs.setdefault(number, job)

    def list_custom_jobs(self, request):
        key, value = re.fullmatch(r"labels\.([\w-]+)=([\w-]+)", request.filter).groups()
        jobs = [job for job in self.custom_jobs.values() if job.labels.get(key) == value]
        return self._page(request, jobs, sdk.ListCustomJobsResponse, "custom_jobs")

    def get_custom_job(self, request):
        self.on_poll(job := self._find(self.custom_jobs, request.name))
        return job

    def cancel_custom_job(self, request):
        self._find(self.custom_jobs, request.name).state = "JOB_STATE_CANCELLED"

    def upload_model(self, request):
        model, known = request.model, {version.name for version in self.versions}
        check_resource(model)
        check_container(model.container_spec)
        one = bool(request.parent_model) != bool(request.model_id)
        require(one, "Give a parent or an id.", "UploadModelRequest.parent_model")
        valid = re.fullmatch(r"([a-z_][a-z0-9_-]{0,62})?", request.model_id)
        require(valid, "Bad model id.", "UploadModelRequest.model_id")
        model.name = f"{PARENT}/models/{request.model_id or _id(request.parent_model)}"
        require(not request.parent_model or model.name in known, "No such parent.", "AIP-133", 404)
        require(not request.model_id or model.name not in known, "The model exists.", "AIP-133", 409)
        require(model.artifact_uri.startswith("gs://"), "Bad artifact URI.", "Model.artifact_uri")
        for alias in model.version_aliases:
            require(
                re.fullmatch(r"[a-z][a-zA-Z0-9-]{0,126}[a-z0-9]", alias),
                "Bad alias.",
                "Model.version_aliases",
            )

        def effect():
            model.version_id = str(1 + sum(version.name == model.name for version in self.versions))
            self.versions.append(model)
            self._alias(model, [*model.version_aliases, *(["default"] if model.version_id == "1" else [])])
            return sdk.UploadModelResponse(model=model.name, model_version_id=model.version_id)

        return self._operation("upload_model", model.name, effect)

    def get_model(self, request):
        name, _, alias = _id(request.name).partition("@")
        for version in self.versions:
            if _id(version.name) == name and (alias or "default") in (
                version.version_id,
                *version.version_aliases,
            ):
                return version
        raise Refusal(404, "The Model does not exist.")

    def merge_version_aliases(self, request):
        self._alias(model := self.get_model(request), request.version_aliases)
        return model

    def _alias(self, model, aliases):
        for version in self.versions:
            kept = [alias for alias in version.version_aliases if alias not in aliases]
            version.version_aliases = [*kept, *aliases] if version is model else kept

    def create_endpoint(self, request):
        endpoint, name = request.endpoint, request.endpoint_id
        check_resource(endpoint)
        valid = re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?|[1-9][0-9]{0,8}", name)
        require(valid, "Bad endpoint id.", "CreateEndpointRequest.endpoint_id")
        require(name not in self.endpoints, "The endpoint exists.", "AIP-133", 409)
        endpoint.name = f"{PARENT}/endpoints/{name}"
        return self._operation(
            "create_endpoint", endpoint.name, lambda: self.endpoints.setdefault(name, endpoint)
        )

    def traffic(self):
        """The share of each deployed model, by the name of its archive."""
        (endpoint,) = self.endpoints.values()
        archives = {version.version_id: version.artifact_uri.split("/")[-2] for version in self.versions}
        deployed = {archives[model.model_version_id]: model.id for model in endpoint.deployed_models}
        assert len(deployed) == len(endpoint.deployed_models)
        return {archive: endpoint.traffic_split.get(number, 0) for archive, number in deployed.items()}

    def get_endpoint(self, request):
        return self._find(self.endpoints, request.name)

    def update_endpoint(self, request):
        endpoint, split = (
            self._find(self.endpoints, request.endpoint.name),
            dict(request.endpoint.traffic_split),
        )
        require(request.update_mask.paths == ["traffic_split"], "Another field would be cleared.", "AIP-134")
        require(sum(split.values()) == 100, "Shares must add up to 100.", "Endpoint.traffic_split")
        deployed = {model.id for model in endpoint.deployed_models}
        require(split.keys() <= deployed, "Unknown deployed model.", "Endpoint.traffic_split")
        endpoint.traffic_split = split
        return endpoint

    def deploy_model(self, request):
        endpoint, model = self._find(self.endpoints, request.endpoint), request.deployed_model
        version = self.get_model(sdk.GetModelRequest(name=model.model))
        require(re.fullmatch(r"[1-9][0-9]{0,9}", model.id), "Bad deployed model id.", "DeployedModel.id")
        resources = model.dedicated_resources
        ordered = 1 <= resources.min_replica_count <= resources.max_replica_count
        require(ordered, "Bad replica counts.", "DedicatedResources.max_replica_count")
        pending = {method for done, _, method, _ in self._operations.values() if not done.done}
        taken = model.id in [other.id for other in endpoint.deployed_models] or "deploy_model" in pending
        require(not taken, "The deployed model exists.", "AIP-133", 409)
        model.model, model.model_version_id = version.name, version.version_id

        def effect():
            endpoint.deployed_models.append(model)
            return sdk.DeployModelResponse(deployed_model=model)

        return self._operation("deploy_model", endpoint.name, effect)

    def undeploy_model(self, request):
        endpoint, gone = self._find(self.endpoints, request.endpoint), request.deployed_model_id
        require(not endpoint.traffic_split.get(gone), "It has traffic.", "UndeployModelRequest.traffic_split")

        def effect():
            endpoint.deployed_models = [model for model in endpoint.deployed_models if model.id != gone]
            return sdk.UndeployModelResponse()

        return self._operation("undeploy_model", endpoint.name, effect)
