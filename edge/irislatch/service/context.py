"""What a route works with: the service's parts, and who is calling."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from irislatch.core.parallel import Result, core_count
from irislatch.core.settings import Settings
from irislatch.identity.verifier import Verifier
from irislatch.kiosk.kiosk import Kiosk
from irislatch.service.metrics import Metrics
from irislatch.service.problems import Problem
from irislatch.store.api_keys import ApiKey, Role

MAX_QUEUE = 64  # calls in progress


class Service:
    def __init__(self, verifier: Verifier, settings: Settings, kiosk: Kiosk | None) -> None:
        self.verifier = verifier
        self.settings = settings
        self._kiosk = kiosk
        self.metrics = Metrics()
        self.calls = 0
        # One more than the cores, as a thread also waits for the disk.
        self._cores = CapacityLimiter(core_count() + 1)
        self._searches = defaultdict[str, deque[float]](deque)
        self._lock = threading.Lock()

    @property
    def kiosk(self) -> Kiosk:
        if not self._kiosk:
            raise Problem(409, "no_camera", "No camera is set")
        return self._kiosk

    async def compute(self, work: Callable[[], Result]) -> Result:
        return await to_thread.run_sync(work, limiter=self._cores)

    @contextmanager
    def one_search(self, key: ApiKey) -> Iterator[Callable[[], None]]:
        """Takes one of the key's identifications a minute, and yields the way to give it back."""
        with self._lock:
            now = time.monotonic()
            recent = self._searches[key.name]
            while recent and recent[0] <= now - 60:
                recent.popleft()
            if len(recent) >= self.settings.identify_per_minute:
                wait = math.ceil(recent[0] + 60 - now)
                raise Problem(429, "rate_limited", "Too many identifications", wait)
            recent.append(now)

        def give_back() -> None:
            with self._lock:
                if now in recent:
                    recent.remove(now)

        try:
            yield give_back
        except BaseException:
            give_back()
            raise

    def key_for(self, secret: str) -> ApiKey | None:
        """A read never waits, so this needs no thread."""
        with self.verifier.store.reading() as records:
            return records.api_keys.find(secret)


@dataclass(frozen=True)
class Caller:
    service: Service
    key: ApiKey
    verifier: Verifier

    @property
    def is_admin(self) -> bool:
        return self.key.role == "admin"


Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _caller_with(*roles: Role) -> Any:
    async def caller(request: Request, bearer: Bearer) -> AsyncIterator[Caller]:
        service: Service = request.app.state.service
        key = service.key_for(bearer.credentials) if bearer else None
        if not key:
            raise Problem(401, "unauthorized", "Send a valid key as `Authorization: Bearer KEY`")
        if key.role not in roles:
            raise Problem(403, "forbidden", f"This needs a key with the role {' or '.join(roles)}")
        if service.calls >= MAX_QUEUE:
            raise Problem(503, "busy", "Too many calls are waiting", retry_after=1)
        service.calls += 1
        try:
            yield Caller(service, key, service.verifier.serving(key.name))
        finally:
            service.calls -= 1

    return Depends(caller)


AdminCaller = Annotated[Caller, _caller_with("admin")]
VerifyCaller = Annotated[Caller, _caller_with("admin", "verify")]
KioskCaller = Annotated[Caller, _caller_with("admin", "kiosk")]
