"""Follows the webhook's reference to its address, and keeps an address that has no other home."""

import base64
import contextlib
import os

from clickrank import storage
from clickrank.config.plain_yaml import parse_yaml
from clickrank.config.sections import Sections
from clickrank.config.webhook import GIVEN, addresses, as_reference
from clickrank.errors import ConfigError
from clickrank.storage.workdir import Workdir


def webhook_address(config: Sections) -> str:
    """Raises `ConfigError`, with the remedy, if the address cannot be read here."""
    reference = config.release.webhook or ""
    kind, _, name = reference.partition(":")
    try:
        if kind == "env":
            address = os.environ.get(name)
        elif kind == "file":
            address = storage.read_bytes(name).decode("utf-8-sig")
        elif kind == "secret":
            address = from_secret_manager(name, config)
        else:
            address = addresses.get(reference) or _in_users_file(config)
            address = address or storage.read_bytes(_private_file(config)).decode()
    except (OSError, ValueError) as error:
        remedy = "Set it to env:NAME, file:PATH or secret:NAME." * (kind == "address")
        raise ConfigError(f"release.webhook: cannot read the address: {error}. {remedy}".strip()) from None
    if not (address and address.strip()):
        raise ConfigError(f"release.webhook: {reference} is empty, or is not set where the run is.")
    return address.strip()


def keep_address(config: Sections, *, for_cloud: bool = False) -> None:
    """Puts an address in the work folder's private file, if later runs could not read it anywhere else."""
    address, folder = addresses.get(config.release.webhook or ""), Workdir(config.workdir).secrets
    if for_cloud and (config.release.webhook or "").startswith(GIVEN):
        address = address or _in_users_file(config)
    is_local = storage.can(folder).open_by_path
    if address and (for_cloud or address != _in_users_file(config)):
        if is_local:
            os.makedirs(folder, mode=0o700, exist_ok=True)
        storage.write_bytes(uri := _private_file(config), address.encode())
        if is_local:
            os.chmod(uri, 0o600)
    elif is_local and (address or not (config.release.webhook or "").startswith(GIVEN)):
        storage.remove(folder)  # In a bucket, a schedule may still need it.


def _private_file(config: Sections) -> str:
    return storage.join(Workdir(config.workdir).secrets, (config.release.webhook or "").removeprefix(GIVEN))


def _in_users_file(config: Sections) -> str | None:
    with contextlib.suppress(OSError, ConfigError, LookupError, TypeError):
        if (file := config.origins.file) and storage.is_file(file):
            value = parse_yaml(storage.read_bytes(file), file)["release"]["webhook"]
            return value if as_reference(value) != value else None
    return None


def from_secret_manager(name: str, config: Sections) -> str:
    import google.auth
    from google.auth.credentials import AnonymousCredentials
    from google.auth.exceptions import GoogleAuthError
    from google.auth.transport.requests import AuthorizedSession

    api_endpoint = config.vertex.api_endpoint if config.vertex else None
    version = name if "/versions/" in name else f"{name}/versions/latest"
    try:
        if api_endpoint and api_endpoint.startswith("http://"):  # Loopback, which gets no credentials.
            host, credentials = api_endpoint, AnonymousCredentials()
        else:
            host = "https://secretmanager.googleapis.com"
            credentials, _ = google.auth.default(["https://www.googleapis.com/auth/cloud-platform"])
        answer = AuthorizedSession(credentials).get(f"{host}/v1/{version}:access", timeout=20)
    except GoogleAuthError as error:
        raise OSError(str(error)) from None
    if not answer.ok:
        raise OSError(
            f"Secret Manager answered {answer.status_code} for {version}. "
            "The account needs roles/secretmanager.secretAccessor on it"
        )
    return base64.b64decode(answer.json()["payload"]["data"]).decode()
