"""Posts JSON to a webhook."""

import http.client
import json
import time
import urllib.request
from typing import Any

_PAUSES = (0, 0.5, 2)


def post(url: str, value: dict[str, Any]) -> str | None:
    """Tries three times, and returns the last fault if none got through. No fault quotes the address."""
    body, fault = json.dumps(value).encode(), None
    for pause in _PAUSES:
        time.sleep(pause)
        try:
            request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
            urllib.request.urlopen(request, timeout=5).close()
            return None
        except (ValueError, http.client.InvalidURL):
            return "release.webhook is no valid address"
        except (OSError, http.client.HTTPException) as error:
            fault = str(error)
    return fault
