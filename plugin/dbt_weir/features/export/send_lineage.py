"""Sends OpenLineage events to an endpoint, through the official client."""

import logging
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

import requests
from openlineage.client.event_v2 import RunEvent
from openlineage.client.transport.http import ApiKeyTokenProvider, HttpConfig, HttpTransport, TokenProvider

from dbt_weir.errors import InputError

KEY_VARIABLE = "OPENLINEAGE_API_KEY"
_USUAL_PATH = "/api/v1/lineage"
# An event that timed out may have arrived, and a second wait would double the time-out.
_RETRY = {
    "total": 2,
    "connect": 0,
    "read": False,
    "backoff_factor": 0.2,
    "status_forcelist": [429, 500, 502, 503, 504],
    "allowed_methods": ["POST"],
    "raise_on_status": False,
    "respect_retry_after_header": False,
}
_FIXES = {
    **dict.fromkeys((401, 403), f"set {KEY_VARIABLE} to a key that may write lineage"),
    **dict.fromkeys((404, 405), "give --url the whole address of the catalog's OpenLineage endpoint"),
}


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Follow no redirect: it would turn the POST into a GET, which a login page would answer with success."""


def send(events: Sequence[RunEvent], url: str, key: str, timeout: float) -> None:
    """Send events until one fails. No error quotes the key, the address's query, or the server's answer."""
    address, shown = _endpoint(url)
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(KEY_VARIABLE, "holds a space or a character that no header can", "set it to the key alone")
    # At its debug level the client logs its whole configuration.
    logging.getLogger("openlineage.client.transport.http").disabled = True
    auth = ApiKeyTokenProvider({"api_key": key}) if key else TokenProvider({})
    transport = HttpTransport(HttpConfig(address, "", timeout, auth=auth, session=_Session(), retry=_RETRY))
    try:
        for sent, event in enumerate(events):
            if trouble := _try(transport, event):
                raise InputError(shown, f"{trouble[0]}, after {sent:,} of {len(events):,} events", trouble[1])
    finally:
        transport.close()


def _endpoint(url: str) -> tuple[str, str]:
    """Return the address to send to, and the address to show in an error."""
    fix = f"write it as https://HOST/PATH, and put the key in {KEY_VARIABLE}"
    try:
        parts = urlsplit(url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        parts = parts if parts.path.strip("/") else parts._replace(path=_USUAL_PATH)
        requests.Request("POST", parts.geturl()).prepare()
    except ValueError:
        is_usable = False
    if not is_usable or parts.username is not None:
        raise InputError("--url", "is not a plain http or https address", fix)
    return parts.geturl(), parts._replace(query="", fragment="").geturl()


def _try(transport: HttpTransport, event: RunEvent) -> tuple[str, str] | None:
    """Send one event. If that fails, return the cause and the fix."""
    try:
        response = transport.emit(event)
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else 0
        return f"answered {status}", _FIXES.get(status, "see the catalog's log, then send them again")
    except requests.Timeout:
        return f"did not answer in {transport.timeout:g} s", "send them again, or raise --timeout"
    except requests.exceptions.SSLError:
        return "could not be trusted, or does not speak TLS", "check the scheme; REQUESTS_CA_BUNDLE names your own CA"
    except requests.RequestException:
        return "could not be reached, or hung up", "check the address, and that the catalog is running"
    if response.status_code >= 300:
        return f"redirects ({response.status_code})", "give --url the final address"
    return None
