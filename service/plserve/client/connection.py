"""HTTP calls to one service, sent again only where that can do no harm."""

import os
import random
import re
import ssl
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx
import orjson

from plserve.addresses import is_loopback
from plserve.client.errors import ServiceError, Unreachable, is_transient
from plserve.errors import Busy, NotFound
from plserve_models.errors import UnusableInput, quoted

DEFAULT_URL = "http://127.0.0.1:8000"
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 30.0
STILL_RUNNING = "idempotency_in_progress"
NOT_STARTED = (Busy.code, "stopping")
_SLICE_BYTES = 2**19
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


@dataclass(frozen=True)
class Body:
    """What a call sends, in a form that can be sent more than once."""

    content: Sequence[bytes | memoryview] = ()
    """In pieces, so that an array is sent without a copy."""
    content_type: str | None = None
    form: Mapping[str, str] | None = None
    files: Sequence[tuple[str, tuple[str, Any]]] | None = None
    query: Mapping[str, Any] = field(default_factory=dict)


class Connection:
    """Keeps connections alive between calls; safe to share between threads."""

    def __init__(
        self,
        url: str | None,
        api_key: str | None,
        timeout: float | None,
        retries: int,
        verify: ssl.SSLContext | bool,
    ) -> None:
        self.url = _address(url or os.environ.get("PLSERVE_URL") or DEFAULT_URL)
        self._retries = retries
        transport = None
        if is_loopback(self.url.host):
            # With its own transport, httpx ignores the proxy variables. Without TLS there are no
            # certificates to load, which would take longer than a call.
            verify = verify if self.url.scheme == "https" else False
            transport = httpx.HTTPTransport(verify=verify)
        self._http = httpx.Client(
            headers=_authorization(api_key or os.environ.get("PLSERVE_API_KEY") or ""),
            timeout=httpx.Timeout(timeout, connect=10),
            verify=verify,
            transport=transport,
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self,
        method: str,
        path: str,
        body: Body = Body(),
        *,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = False,
    ) -> httpx.Response:
        """Send a call and return its successful reply.

        A call that may have arrived is sent again only if it is `repeatable`, as every GET is.
        """
        repeatable = repeatable or method == "GET"
        # All tries share one ID, by which the service tells a retry from a new alias move.
        headers = {"X-Request-ID": uuid.uuid4().hex, **(headers or {})}
        if body.content_type:
            size = sum(map(len, body.content))
            headers |= {"Content-Type": body.content_type, "Content-Length": str(size)}
        request = self._http.build_request(
            method,
            f"{self.url}{path}",
            params={name: value for name, value in body.query.items() if value is not None} or None,
            headers=headers,
            content=_in_slices(body.content) or None,
            data=body.form,
            files=body.files,
        )
        attempt = 0
        while True:
            pause = min(FIRST_PAUSE * 2 ** min(attempt, 10), LONGEST_PAUSE) * random.uniform(1, 1.3)
            try:
                response = self._http.send(request)
            except httpx.TransportError as error:
                if attempt >= self._retries or not (repeatable or isinstance(error, _NEVER_SENT)):
                    raise self._unreachable(error, repeatable) from error
            else:
                if response.is_success:
                    return response
                refusal = _refusal(response)
                if not self._worth_repeating(refusal, repeatable, attempt):
                    raise refusal
                pause = max(pause, _retry_after(response))
            time.sleep(pause)
            attempt += 1

    def _worth_repeating(self, refusal: ServiceError, repeatable: bool, attempt: int) -> bool:
        if refusal.code == STILL_RUNNING:
            return self._retries > 0  # An earlier try still runs, and its answer will be replayed.
        transient = refusal.code in NOT_STARTED or (repeatable and is_transient(refusal))
        return transient and attempt < self._retries

    def _unreachable(self, error: httpx.TransportError, repeatable: bool) -> Unreachable:
        cause = f"{self.url} ({str(error).rstrip('.') or type(error).__name__})"
        if isinstance(error, _NEVER_SENT):
            return Unreachable(
                f"Cannot reach {cause}. Start the service with `plserve serve`, or set "
                "PLSERVE_URL to its address."
            )
        doubt = "" if repeatable else " The call may have taken effect: check before repeating it."
        return Unreachable(f"No answer from {cause}.{doubt}")


def _in_slices(content: Sequence[bytes | memoryview]) -> list[Any]:
    """httpx copies what is left of a piece after each write, which is slow for a long one."""
    return [
        memoryview(piece)[start : start + _SLICE_BYTES]
        for piece in content
        for start in range(0, len(piece), _SLICE_BYTES)
    ]


def segment(name: str) -> str:
    """A name as one piece of a path, so that it cannot lead to another route."""
    # Servers decode %2F before they route, and clients resolve dots.
    if "/" in name or not name.strip("."):
        raise NotFound(f"No model, alias or job can be named {quoted(name)}.")
    return quote(name, safe="", errors="replace")


def _address(text: str) -> httpx.URL:
    try:
        url = httpx.URL((text if "://" in text else f"http://{text}").strip().rstrip("/"))
    except httpx.InvalidURL:
        url = httpx.URL()
    plain = not (url.userinfo or url.query or url.fragment) and (url.port or 0) < 2**16
    if url.scheme not in ("http", "https") or not url.host or not plain:
        raise UnusableInput(
            f"The service's address must look like {DEFAULT_URL}, with an optional sub-path.",
            code="invalid_url",
        )
    return url


def _authorization(api_key: str) -> dict[str, str]:
    api_key = api_key.strip()
    if not re.fullmatch(r"[!-~]*", api_key):
        raise UnusableInput(
            "The API key holds a space or a character that no key has. Copy it again.",
            code="invalid_key",
        )
    return {"Authorization": f"Bearer {api_key}"} if api_key else {}


def parsed(response: httpx.Response, parse: Callable[[bytes], Any] = orjson.loads) -> Any:
    """The JSON of a successful reply."""
    try:
        return parse(response.content)
    except ValueError:
        raise _refusal(response) from None


def _refusal(response: httpx.Response) -> ServiceError:
    request_id = response.headers.get("X-Request-ID")
    status = {"status": response.status_code}
    try:
        return ServiceError.from_problem(orjson.loads(response.content) | status, request_id)
    except (orjson.JSONDecodeError, KeyError, TypeError):
        detail = (
            f"{response.request.url.copy_with(query=None)} answered {response.status_code} "
            f"{response.reason_phrase}, and not as plserve does. Check the address and any proxy."
        )
        problem = {"detail": detail, "code": "foreign_reply"}
        return ServiceError.from_problem(problem | status, request_id)


def _retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("Retry-After", "")
    return min(float(seconds), 300) if seconds.isdecimal() else 0
