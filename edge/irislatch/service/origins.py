"""Turn away other sites' pages before anything else happens, and count what is answered."""

import ipaddress
import socket
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from irislatch.core.settings import Settings
from irislatch.service.metrics import Metrics
from irislatch.service.problems import Problem

POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
DOCS_POLICY = f"{POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := as_address(host)) and address.is_loopback)


def as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def own_names(settings: Settings) -> set[str]:
    names = ["localhost", settings.host, *settings.host_names]
    if not is_loopback(settings.host):
        names += machine_names()
    return {name.strip().lower() for name in names}


def machine_names() -> list[str]:
    return [socket.gethostname(), f"{socket.gethostname()}.local"]


class OriginCheck:
    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics
        self._names = own_names(settings)
        self._is_local = is_loopback(settings.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start = time.perf_counter()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = DOCS_POLICY if scope["path"] == "/docs" else POLICY
                MutableHeaders(scope=message).update(HEADERS | {"Content-Security-Policy": policy})
                # By the route's name: a path may hold a subject's ID.
                route = getattr(scope.get("route"), "name", "other")
                self._metrics.answered(route, message["status"], time.perf_counter() - start)
            await send(message)

        problem = self._objection(scope, Headers(scope=scope))
        answer = problem.response() if problem else self._app
        return await answer(scope, receive, send_with_headers)

    def _objection(self, scope: Scope, headers: Headers) -> Problem | None:
        host = headers.get("host", "")
        if not self._is_ours(host):  # another site's name that was made to point here
            return Problem(403, "wrong_host", "This is not one of the service's `host_names`")
        origin = f"{scope['scheme']}://{host}"
        is_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
        if is_foreign or headers.get("origin", origin) != origin:
            return Problem(403, "wrong_origin", "Pages of other origins cannot use this service")
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        is_own_address = is_loopback(name) if self._is_local else bool(as_address(name))
        return name in self._names or is_own_address
