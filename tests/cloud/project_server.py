"""The services that `doctor` asks about a project. Routes are those of each API's v1 discovery document."""

from google.iam.v1 import iam_policy_pb2
from google.protobuf import json_format

from tests.cloud.loopback import Loopback, json_reply, require

_PROJECT = "/v1/projects/my-project"
_RESOURCE = _PROJECT + "(?:/serviceAccounts/(?P<account>[^/:]+)|(?P<project>))"


class ProjectServer(Loopback):
    ROUTES = (
        ("GET", _PROJECT + r"/services/(?P<name>\w+)\.googleapis\.com", "service"),  # serviceusage
        ("GET", _PROJECT + "/locations/(?P<name>[^/]+)", "location"),  # aiplatform
        ("POST", _RESOURCE + ":getIamPolicy", "policy"),  # cloudresourcemanager and iam
        ("POST", _RESOURCE + ":testIamPermissions", "test_permissions"),
        ("GET", _PROJECT + "/locations/[^/]+/repositories/[^/]+/dockerImages/(?P<name>[^/]+)", "image"),
    )

    def __init__(self):
        super().__init__()
        self.services, self.images, self.permissions = set(), set(), set()
        self.project_bindings, self.account_bindings = [], []

    def service(self, request):
        return json_reply({"state": "ENABLED" if request.path["name"] in self.services else "DISABLED"})

    def location(self, request):
        require(request.path["name"] == "us-central1", "No such location.", "locations.get", 404)
        return json_reply({"locationId": request.path["name"]})

    def policy(self, request):
        json_format.Parse(request.body, iam_policy_pb2.GetIamPolicyRequest())
        bindings = self.account_bindings if request.path["account"] else self.project_bindings
        return json_reply({"etag": "ACAB"} | ({"bindings": bindings} if bindings else {}))

    def test_permissions(self, request):
        asked = json_format.Parse(request.body, iam_policy_pb2.TestIamPermissionsRequest()).permissions
        held = sorted(self.permissions.intersection(asked))
        return json_reply({"permissions": held} if held else {})

    def image(self, request):
        require(request.path["name"] in self.images, "Not found.", "dockerImages.get", 404)
        return json_reply({"name": request.path["name"]})
