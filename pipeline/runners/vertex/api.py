"""Calls to Vertex AI through Google's generated clients: retries, waiting, and errors with a remedy."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import requests
from google.api_core import exceptions as api_errors
from google.api_core.retry import Retry, if_exception_type
from google.auth import exceptions as auth_errors
from google.auth.credentials import AnonymousCredentials

from clickrank.errors import ClickrankError
from pipeline.runners.vertex.project import Project

POLL_SECONDS = 15.0
REQUEST_SECONDS = 60.0
RETRY = Retry(
    if_exception_type(
        api_errors.TooManyRequests,
        api_errors.ServerError,
        auth_errors.TransportError,
        requests.ConnectionError,
        requests.Timeout,
        requests.exceptions.ChunkedEncodingError,
    ),
    initial=1,
    maximum=30,
    timeout=120,
)

T = TypeVar("T")


class VertexError(ClickrankError):
    """Vertex AI refused a request, or could not be reached."""


def connect(client_class: Any, project: Project) -> Any:
    endpoint = project.settings.api_endpoint or f"{project.settings.region}-aiplatform.googleapis.com"
    # Credentials never travel over plain HTTP, which the config allows on loopback only.
    credentials = AnonymousCredentials() if endpoint.startswith("http://") else None
    with explained(project, "connect"):
        client = client_class(
            transport="rest", credentials=credentials, client_options={"api_endpoint": endpoint}
        )
    # The SDK would poll operations under /ui/, which is no public API. With no routes listed it uses /v1/.
    if operations := getattr(client.transport, "operations_client", None):
        operations.transport._http_options = {}
    return client


def send(method: Callable[..., T], **request: Any) -> T:
    """One attempt."""
    return method(request=request, timeout=REQUEST_SECONDS)


def call(method: Callable[..., T], **request: Any) -> T:
    """A request that is safe to repeat, tried again while its faults are of a passing kind."""
    return RETRY(send)(method, **request)


def find(method: Callable[..., T], name: str) -> T | None:
    try:
        return call(method, name=name)
    except api_errors.NotFound:
        return None


def listed(method: Callable[..., Any], **request: Any) -> list[Any]:
    """The items of every page."""
    return RETRY(lambda: list(send(method, **request)))()


def create_once(existing: Callable[[], T | None], create: Callable[[], T]) -> T:
    """Creates a resource that the service names. An attempt may succeed unheard, so each one looks first."""
    return RETRY(lambda: existing() or create())()


def wait_for(ready: Callable[[], T | None], what: str, seconds: float) -> T:
    deadline = time.monotonic() + seconds
    while not (result := ready()):
        if time.monotonic() > deadline:
            raise api_errors.DeadlineExceeded(f"{what} is not ready after {seconds / 60:g} minutes")
        time.sleep(POLL_SECONDS)
    return result


def finish(operation: Any, seconds: float) -> Any:
    """The result of a long-running operation. Raises if it fails or takes too long."""
    wait_for(RETRY(operation.done), operation.operation.name, seconds)
    return operation.result()


@contextlib.contextmanager
def explained(project: Project, action: str) -> Iterator[None]:
    """Turns the SDK's errors into a message that says what to do."""
    try:
        yield
    except (api_errors.GoogleAPIError, auth_errors.GoogleAuthError, requests.RequestException) as error:
        cause = error.cause if isinstance(error, api_errors.RetryError) else error
        text = str(getattr(cause, "message", cause)).rstrip(".")
        if isinstance(cause, api_errors.GoogleAPICallError) and cause.response is not None and "://" in text:
            text = text.split(": ", 1)[-1]  # The client puts the method and the URL first.
        raise VertexError(f"Vertex AI: cannot {action}: {text}.\n{_remedy(project, cause, text)}") from None


def _remedy(project: Project, error: Exception, text: str) -> str:
    name, region = project.settings.project, project.settings.region
    unknown = (auth_errors.DefaultCredentialsError, auth_errors.RefreshError, api_errors.Unauthorized)
    if isinstance(error, unknown):
        return "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
    if "act as service_account" in text or "actAs" in text:
        account = project.settings.service_account or "the project's Compute Engine service account"
        return f"Grant the caller roles/iam.serviceAccountUser on {account}."
    if isinstance(error, api_errors.Forbidden):
        if "is disabled" in text:
            return f"Run `gcloud services enable aiplatform.googleapis.com --project {name}`."
        return f"Check vertex.project, and grant the caller roles/aiplatform.user in {name}."
    if isinstance(error, api_errors.TooManyRequests):
        return (
            f"Ask for more quota in {region} at https://console.cloud.google.com/iam-admin/quotas"
            f"?project={name}, or choose smaller machines or another vertex.region."
        )
    if isinstance(error, api_errors.ClientError):
        return "Check the vertex section of the config, and the resource's logs in the console."
    return "Check the network and https://status.cloud.google.com, and try again."
