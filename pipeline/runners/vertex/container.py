"""The prediction container of an endpoint: `clickrank serve` on one export, with no ledger and no files."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from clickrank import storage
from clickrank.config import Config
from clickrank.errors import ConfigError

_PORT, _HEALTH_ROUTE = 8080, "/health"
_PROBE_SECONDS = 10
_LONGEST_DEPLOYMENT = timedelta(hours=2)


def require_servable(config: Config) -> None:
    """Refuses the settings of `serving` that cannot work on the config's endpoint, if it has one."""
    if found := list(_unsupported(config)):
        raise ConfigError("\n".join(found))


def _unsupported(config: Config) -> Iterator[str]:
    vertex, serving = config.vertex, config.serving
    if not (vertex and vertex.endpoint):
        return
    if serving.second.version:
        yield (
            "serving.second: an endpoint's container has no ledger to load a second version from. "
            "Use vertex.endpoint.canary_percent, or pass --second to a server of your own."
        )
    for key in ("token_file", "tls_certificate"):
        if getattr(serving, key):
            yield (
                f"serving.{key}: on an endpoint, Vertex AI checks the caller and provides TLS. "
                "Remove the key, and give it as an option to a server of your own."
            )
    paths = {f"data.side_tables.{name}.path": table.path for name, table in config.data.side_tables.items()}
    for key, path in (paths | {"serving.request_log.path": serving.request_log.path}).items():
        if path and not storage.can(path).reach_from_cloud:
            yield f"{key}: an endpoint can reach only a gs:// URI; received {path}."
        elif path and not vertex.service_account:
            yield f"{key}: an endpoint's default account cannot reach it. Set vertex.service_account."
    if serving.feedback.password_secret and not vertex.service_account:
        yield "serving.feedback.password_secret: an endpoint needs vertex.service_account to read it."
    endpoint, journal = vertex.endpoint, serving.feedback.journal or ""
    several = (endpoint.max_replicas or endpoint.min_replicas) > 1 or endpoint.canary_percent
    if (journal or (config.counters.live and several)) and not journal.startswith("redis"):
        yield (
            "serving.feedback.journal: an endpoint's replicas share no disk, and a click may reach another "
            "one than its request did. Name a Redis that they can reach, or set counters.live to false."
        )


def container_spec(config: Config, number: int, known_columns: Sequence[str]) -> dict[str, Any]:
    """A ModelContainerSpec, less the image. A request may hold any of `known_columns`."""
    assert config.vertex and config.vertex.endpoint
    require_servable(config)
    patience = min(timedelta(minutes=config.vertex.endpoint.timeout_minutes), _LONGEST_DEPLOYMENT)
    args = ["--model-version", str(number)]
    for key, value in _settings(config, known_columns).items():
        # Vertex AI would expand `$(NAME)` and `$$`.
        args += ["--set", f"{key}={json.dumps(value, ensure_ascii=False)}".replace("$", r"\u0024")]
    return {
        "command": ["clickrank", "serve"],
        "args": args,
        "ports": [{"container_port": _PORT}],
        "predict_route": "/predict",
        "health_route": _HEALTH_ROUTE,
        # Without this probe, Vertex AI restarts a container whose port is not open after 40 seconds.
        "startup_probe": {
            "http_get": {"path": _HEALTH_ROUTE, "port": _PORT},
            "period_seconds": _PROBE_SECONDS,
            "timeout_seconds": _PROBE_SECONDS + 1,
            "failure_threshold": int(patience.total_seconds()) // _PROBE_SECONDS + 1,
        },
        "deployment_timeout": patience,
    }


def _settings(config: Config, known_columns: Sequence[str]) -> dict[str, Any]:
    data = config.data
    # The export describes the inputs, of which there may be thousands. A valid config needs only these.
    needed = {data.inputs[0].name, *(table.key for table in data.side_tables.values())}
    described = {column.name for column in data.inputs} - needed
    slim = data.model_copy(update={"columns": tuple(c for c in data.columns if c.name not in described)})
    ignored = sorted({*config.serving.ignored_columns, *known_columns})
    return {
        "name": config.name,
        "data": slim.model_dump(mode="json", exclude_defaults=True, exclude={"path", "query"}),
        "window.label_delay": config.window.label_delay,
        "serving": config.serving.model_dump(mode="json", exclude_defaults=True),
        "serving.ignored_columns": ignored,
        "vertex.api_endpoint": config.vertex and config.vertex.api_endpoint,
    }
