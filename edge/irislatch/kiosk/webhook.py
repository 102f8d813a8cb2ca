"""Tell a door controller of a match: signed, once, and never late."""

import hmac
import json
import time
import uuid
from dataclasses import dataclass, field

import httpx

from irislatch.core.decision import Decision

DEADLINE = 2.0  # seconds after the deciding frame


@dataclass(frozen=True)
class Webhook:
    url: str
    secret: bytes = field(repr=False)
    # It follows no redirect and takes no proxy from the environment.
    client: httpx.Client = field(default_factory=lambda: httpx.Client(trust_env=False))

    def call(self, decision: Decision, seen_at: float) -> bool:
        """Did the door accept? There is no second try: the person may have gone by then."""
        if (left := seen_at + DEADLINE - time.monotonic()) <= 0:
            return False
        event = {
            "id": str(uuid.uuid4()),
            "subject": decision.subject,
            "expires": time.time() + left,
        }
        body = json.dumps(event).encode()
        headers = {
            "Content-Type": "application/json",
            "Connection": "close",
            "X-Irislatch-Signature": f"sha256={hmac.digest(self.secret, body, 'sha256').hex()}",
        }
        timeout = httpx.Timeout(left / 4, read=left)  # connect, handshake and send all fit in
        try:
            with self.client.stream(
                "POST", self.url, content=body, headers=headers, timeout=timeout
            ) as answer:
                return answer.is_success
        except httpx.HTTPError:
            return False
