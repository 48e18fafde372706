"""Posts JSON to a webhook."""

import http.client
import json
import urllib.request
from typing import Any

import tenacity

_PAUSES = (0.5, 2)
_WRONG_ADDRESS = (ValueError, http.client.InvalidURL)


def post(url: str, value: dict[str, Any]) -> str | None:
    """Tries three times, and returns the last fault if none got through. No fault quotes the address."""
    retrying = tenacity.Retrying(
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, _PAUSES)),
        retry=tenacity.retry_if_exception_type() & tenacity.retry_if_not_exception_type(_WRONG_ADDRESS),
        reraise=True,
    )
    try:
        request = urllib.request.Request(
            url, json.dumps(value).encode(), {"Content-Type": "application/json"}
        )
        retrying(urllib.request.urlopen, request, timeout=5).close()
    except _WRONG_ADDRESS:
        return "release.webhook is no valid address"
    except (OSError, http.client.HTTPException) as error:
        return str(error)
    return None
