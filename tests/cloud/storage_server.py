"""Cloud Storage's JSON API for one bucket: generations, preconditions, ranges, pages and long copies.

That API has no protos. Its routes, parameters and fields are those of the storage v1 discovery document, and
a rule cites a method there or a page under https://cloud.google.com/storage/docs/.
"""

import base64
import hashlib
import itertools
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

import google_crc32c

from tests.cloud.loopback import Loopback, json_reply, require

BUCKET = "bucket"
_OBJECT = r"/storage/v1/b/(?P<bucket>[^/]+)/o/(?P<name>[^/]+)"

_PARAMETERS = {
    "list": {"prefix", "delimiter", "pageToken", "maxResults"},
    "get": {"generation"},
    "download": {"generation", "alt"},
    "delete": {"generation"},
    "rewrite": {"rewriteToken"},
    "upload": {"uploadType", "name", "ifGenerationMatch"},
}
"""Those of each method that this server obeys. It ignores none."""
_WRITABLE = {"name", "contentType", "contentEncoding", "metadata"}


@dataclass
class Stored:
    content: bytes
    generation: int
    fields: dict = field(default_factory=dict)


class StorageServer(Loopback):
    ROUTES = (
        ("GET", r"/storage/v1/b/(?P<bucket>[^/]+)", "bucket"),
        ("GET", r"/storage/v1/b/(?P<bucket>[^/]+)/iam", "policy"),
        ("GET", r"/storage/v1/b/(?P<bucket>[^/]+)/o", "list"),
        ("GET", _OBJECT, "get"),
        ("GET", "/download" + _OBJECT, "download"),
        ("DELETE", _OBJECT, "delete"),
        ("POST", _OBJECT + r"/rewriteTo/b/[^/]+/o/(?P<target>[^/]+)", "rewrite"),
        ("POST", r"/upload/storage/v1/b/(?P<bucket>[^/]+)/o", "upload"),
        ("PUT", r"/session/(?P<session>\d+)", "upload_chunk"),
        ("POST", r"/session/(?P<session>\d+)", "upload_chunk"),
    )

    def __init__(self):
        super().__init__()
        self.objects, self.page_size, self.bindings = {}, 1000, []
        self._sessions, self._generations = [], itertools.count(1)

    def put(self, name, content, **fields):
        hashes = {
            "md5Hash": hashlib.md5(content).digest(),
            "crc32c": google_crc32c.Checksum(content).digest(),
        }
        fields |= {key: base64.b64encode(value).decode() for key, value in hashes.items()}
        fields["updated"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"
        self.objects[name] = Stored(content, next(self._generations), fields)
        return self._resource(name)

    def answer(self, method, request):
        exists = request.path.get("bucket", BUCKET) == BUCKET
        require(exists, "The specified bucket does not exist.", "json_api/v1/status-codes", 404)
        assert request.query.keys() <= _PARAMETERS.get(method, set()), (method, request.query)
        return super().answer(method, request)

    def bucket(self, request):
        return json_reply({"name": BUCKET, "location": "US-CENTRAL1"})

    def policy(self, request):
        return json_reply({"kind": "storage#policy", "bindings": self.bindings})

    def list(self, request):
        prefix, entries = request.query.get("prefix", ""), set()
        for name in self.objects:
            if name.startswith(prefix):
                head, slash, _ = name.removeprefix(prefix).partition("/")
                folded = slash and "delimiter" in request.query
                entries.add((prefix + head + "/", True) if folded else (name, False))
        rest = sorted(entry for entry in entries if entry[0] > request.query.get("pageToken", ""))
        page = rest[: min(self.page_size, int(request.query.get("maxResults", 1000)))]
        reply = {
            "kind": "storage#objects",
            "items": [self._resource(name) for name, folded in page if not folded],
            "prefixes": [name for name, folded in page if folded],
        }
        return json_reply(reply | ({"nextPageToken": page[-1][0]} if len(rest) > len(page) else {}))

    def get(self, request):
        self._find(request)
        return json_reply(self._resource(request.path["name"]))

    def download(self, request):
        stored = self._find(request)
        headers = {"x-goog-generation": stored.generation}
        if encoding := stored.fields.get("contentEncoding"):
            headers["Content-Encoding"] = encoding
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            return 206, headers, stored.content[int(wanted[1]) : int(wanted[2]) + 1]
        headers["x-goog-hash"] = f"crc32c={stored.fields['crc32c']},md5={stored.fields['md5Hash']}"
        return 200, headers, stored.content

    def delete(self, request):
        self._find(request)
        del self.objects[request.path["name"]]
        return 204, {}, b""

    def rewrite(self, request):
        content = self._find(request).content
        progress = {"totalBytesRewritten": "0", "objectSize": str(len(content))}
        if len(content) > 1 << 20 and "rewriteToken" not in request.query:
            return json_reply(progress | {"done": False, "rewriteToken": "more"})
        return json_reply(progress | {"done": True, "resource": self.put(request.path["target"], content)})

    def upload(self, request):
        if request.query["uploadType"] == "resumable":
            self._sessions.append((request.query, json.loads(request.body), bytearray()))
            return json_reply({}, Location=f"{self.url}/session/{len(self._sessions) - 1}")
        boundary = re.search(r'boundary="(.+)"', request.headers["Content-Type"])[1].encode()
        parts = request.body.split(b"--" + boundary)[1:3]
        newline = b"\r\n" if parts[0].startswith(b"\r") else b"\n"
        fields, content = (part.split(newline * 2, 1)[1].removesuffix(newline) for part in parts)
        return self._create(request.query, json.loads(fields), content)

    def upload_chunk(self, request):
        query, fields, content = self._sessions[int(request.path["session"])]
        sent = request.headers["Content-Range"]
        in_order = re.match(rf"bytes ({len(content)}-|\*)", sent)
        require(in_order, "The chunk leaves a gap.", "performing-resumable-uploads")
        content += request.body
        if not sent.endswith(f"/{len(content)}"):
            require(len(request.body) % (256 << 10) == 0, "Bad chunk size.", "performing-resumable-uploads")
            return 308, {"Range": f"bytes=0-{len(content) - 1}"}, b""
        return self._create(query, fields, bytes(content))

    def _create(self, query, fields, content):
        require(fields.keys() <= _WRITABLE, f"Unknown fields in {fields}.", "objects.insert")
        name = fields.pop("name")
        valid = 0 < len(name.encode()) <= 1024 and not {"\r", "\n"} & set(name) and name not in (".", "..")
        require(valid, "Bad object name.", "objects#naming")
        generation = self.objects[name].generation if name in self.objects else 0
        holds = int(query.get("ifGenerationMatch", generation)) == generation
        message = "At least one of the pre-conditions you specified did not hold."
        require(holds, message, "request-preconditions", 412)
        return json_reply(self.put(name, content, **fields))

    def _find(self, request):
        stored = self.objects.get(request.path["name"])
        exists = stored and int(request.query.get("generation", stored.generation)) == stored.generation
        require(exists, f"No such object: {BUCKET}/{request.path['name']}", "objects.get", 404)
        return stored

    def _resource(self, name):
        stored = self.objects[name]
        sizes = {"size": str(len(stored.content)), "generation": str(stored.generation)}
        return {"bucket": BUCKET, "name": name, **sizes, **stored.fields}
