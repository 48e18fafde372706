"""Who may call the server, and over what: an optional bearer token, and optional TLS."""

import hmac
import ipaddress
import re
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field

from clickrank import storage
from clickrank.config.serving import ServingConfig
from clickrank.errors import ConfigError
from clickrank_app.server.refusals import Unauthenticated

TOKEN_VARIABLE = "CLICKRANK_TOKEN"


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)
    tls: tuple[str, str] | None = None
    """The files of the certificate chain and of its key."""

    def require_token(self, authorization: str | None) -> None:
        """Refuses a request whose `Authorization` header does not hold the token, if there is one."""
        if self.token is None:
            return
        scheme, _, given = (authorization or "").strip().partition(" ")
        if scheme.lower() != "bearer" or not (
            given.isascii() and hmac.compare_digest(given.strip(), self.token)
        ):
            raise Unauthenticated(
                "The request lacks this server's token. Send `Authorization: Bearer TOKEN`."
            )

    def ssl_context(self) -> ssl.SSLContext | None:
        if not self.tls:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(*self.tls, password="")  # Otherwise OpenSSL would ask for one.
        except OSError as error:
            raise ConfigError(
                f"Cannot use {self.tls[0]} and {self.tls[1]} for TLS: {error.strerror}. "
                "Name a PEM certificate and its PEM key, which has no passphrase."
            ) from None
        return context

    def warning(self, host: str) -> str | None:
        """What to say of listening on `host`, if other machines can reach it and a protection is lacking."""
        lacks = [
            *([] if self.token else ["without a token (--token-file), so anyone there can call it"]),
            *([] if self.tls else ["without TLS (--tls-cert, --tls-key), so its traffic can be read"]),
        ]
        if not lacks or _is_loopback(host):
            return None
        return f"The server listens beyond loopback, on {host}, {', and '.join(lacks)}."


def load_access(config: ServingConfig, environment: Mapping[str, str]) -> Access:
    """Reads the token and tries the TLS files, so that a fault shows before the model loads."""
    token, source = environment.get(TOKEN_VARIABLE), TOKEN_VARIABLE
    if config.token_file:
        source = config.token_file
        try:
            token = storage.read_bytes(source).decode("utf-8-sig", "replace")
        except OSError as error:
            raise ConfigError(f"serving.token_file: cannot read {source}: {error.strerror}.") from None
    if token is not None and not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise ConfigError(f"{source} must hold the token alone: one word of ASCII characters.")
    tls = (config.tls_certificate, config.tls_key) if config.tls_certificate and config.tls_key else None
    access = Access(token, tls)
    access.ssl_context()
    return access


def _is_loopback(host: str) -> bool:
    try:
        return all(ipaddress.ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, None))
    except (OSError, ValueError):
        return True  # Nothing can listen there, and the attempt will say so.
