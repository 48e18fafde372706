"""Why a request gets no scores, in the terms of both protocols."""

import reprlib


class Refusal(Exception):
    """The server's own fault, unless a subclass says otherwise. The client is shown the message."""

    http_status = 500
    grpc_code = "INTERNAL"


class BadRequest(Refusal):
    http_status = 400
    grpc_code = "INVALID_ARGUMENT"


class Unauthenticated(Refusal):
    http_status = 401
    grpc_code = "UNAUTHENTICATED"


class NotFound(Refusal):
    http_status = 404
    grpc_code = "NOT_FOUND"


class TooSlow(Refusal):
    http_status = 408
    grpc_code = "DEADLINE_EXCEEDED"


class TooLarge(Refusal):
    http_status = 413
    grpc_code = "RESOURCE_EXHAUSTED"


class Unavailable(Refusal):
    http_status = 503
    grpc_code = "UNAVAILABLE"


class Busy(Unavailable):
    grpc_code = "RESOURCE_EXHAUSTED"

    def __init__(self, max_requests: int) -> None:
        super().__init__(f"The server is busy with {max_requests} requests (serving.max_requests).")


class TimedOut(Refusal):
    http_status = 504
    grpc_code = "DEADLINE_EXCEEDED"


_brief = reprlib.Repr()
_brief.maxlevel = 2
_brief.maxstring = _brief.maxother = 80
_brief.maxlist = _brief.maxdict = 3


def shown(value: object) -> str:
    """A client's value for a message: escaped, and short however large or deep it is."""
    return _brief.repr(value)
