"""Posts JSON to a webhook."""

import http.client
import json
import re
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import tenacity

_PAUSES = (0.5, 2)
_WRONG_ADDRESS = (ValueError, http.client.InvalidURL)
_GOOGLE_CHAT = re.compile(r"/v1/spaces/[^/]+/messages")


class _KeepBody(urllib.request.HTTPRedirectHandler):
    """urllib would follow a redirect with a GET that has no body, and take its answer for success."""

    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        old, new = urlsplit(req.full_url), urlsplit(newurl)
        if code in (301, 307, 308) and new.hostname == old.hostname and new.scheme in (old.scheme, "https"):
            return urllib.request.Request(newurl, req.data, req.headers)
        return None


def post(url: str, value: dict[str, Any]) -> str | None:
    """Tries up to three times. Returns the last fault if none got through. No fault quotes the address."""
    retrying = tenacity.Retrying(
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, _PAUSES)),
        retry=tenacity.retry_if_exception(_may_pass),
        reraise=True,
    )
    try:
        address = urlsplit(url)
        if address.scheme not in ("http", "https"):
            raise ValueError
        if _GOOGLE_CHAT.fullmatch(address.path):  # It refuses fields that it does not know.
            value = {"text": value["text"]}
        request = urllib.request.Request(
            url, json.dumps(value).encode(), {"Content-Type": "application/json"}
        )
        retrying(urllib.request.build_opener(_KeepBody).open, request, timeout=5).close()
    except _WRONG_ADDRESS:
        return "release.webhook is no valid address"
    except urllib.error.HTTPError as error:
        remedy = ", a redirect. Give release.webhook the final address" * (300 <= error.code < 400)
        return f"it answered {error.code}{remedy}"
    except (OSError, http.client.HTTPException) as error:
        return str(error)
    return None


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code in (408, 429)
    return isinstance(error, Exception) and not isinstance(error, _WRONG_ADDRESS)
