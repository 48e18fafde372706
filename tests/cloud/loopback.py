"""An HTTP server on loopback that speaks Google's error format, and fails when a test tells it to."""

import contextlib
import json
import re
import threading
import traceback
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

STATUS = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ALREADY_EXISTS",
    412: "FAILED_PRECONDITION",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


class Refusal(Exception):
    def __init__(self, code, message):
        self.code, self.message = code, message

    def reply(self):
        error = {"code": self.code, "message": self.message, "status": STATUS[self.code]}
        return self.code, {"Content-Type": "application/json"}, json.dumps({"error": error}).encode()


def require(condition, message, source, code=400):
    """One rule of a service. `source` is where the service states it: a proto's field, or a page."""
    if not condition:
        raise Refusal(code, f"{message} [{source}]" if code == 400 else message)


@dataclass
class Request:
    path: dict
    query: dict
    headers: object
    body: bytes


@dataclass
class Fault:
    refusal: Refusal
    times: float
    after: bool


def json_reply(value, **headers):
    return 200, {"Content-Type": "application/json", **headers}, json.dumps(value).encode()


class Loopback:
    """A subclass lists ROUTES, each (verb, path pattern, name of its method)."""

    ROUTES = ()

    def __init__(self):
        self.calls, self.crashes = [], []
        self._faults, self._lock = {}, threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self.crashes, self.crashes[0]

    def fail(self, method, code, message="Refused.", *, times=float("inf"), after=False):
        """With `after`, the request takes effect and only its answer is lost."""
        self._faults.setdefault(method, []).append(Fault(Refusal(code, message), times, after))

    def mend(self):
        self._faults.clear()

    def answer(self, method, request):
        return getattr(self, method)(request)

    def _route(self, verb, target, headers, body):
        url = urlsplit(target)
        for route_verb, pattern, method, *_ in self.ROUTES:
            if verb == route_verb and (match := re.fullmatch(pattern, url.path)):
                path = {key: unquote(value or "") for key, value in match.groupdict().items()}
                return method, Request(path, dict(parse_qsl(url.query)), headers, body)
        raise AssertionError(f"no route for {verb} {target}")

    def _serve(self, *arrived):
        try:
            method, request = self._route(*arrived)
            assert "Authorization" not in request.headers
            self.calls.append(method)
            fault = next((fault for fault in self._faults.get(method, []) if fault.times > 0), None)
            if not fault:
                return self.answer(method, request)
            fault.times -= 1
            if fault.after:
                self.answer(method, request)
            raise fault.refusal
        except Refusal as refusal:
            return refusal.reply()
        except Exception:
            self.crashes.append(traceback.format_exc())
            return Refusal(400, self.crashes[-1]).reply()

    def _handler(self):
        service = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with service._lock:
                    code, headers, content = service._serve(self.command, self.path, self.headers, body)
                self.send_response(code)
                for key, value in {**headers, "Content-Length": len(content)}.items():
                    self.send_header(key, str(value))
                with contextlib.suppress(ConnectionError):  # A client may drop a request that it raced.
                    self.end_headers()
                    self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

            def log_message(self, *_):
                pass

        return Handler
