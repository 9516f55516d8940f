"""A webhook receiver. An address is a path, such as `/ada`."""

import base64
import hmac
import json
from typing import Any

from tidings.simulator.base import Answer
from tidings.simulator.credentials import Credentials
from tidings.simulator.http1 import HttpSimulator, Request

_TOLERANCE_SECONDS = 300


class Call(Request):
    @property
    def id(self) -> str:
        return self.headers["webhook-id"]


class WebhookSimulator(HttpSimulator[Call]):
    """Verifies the signature on each path in `secrets`."""

    THROTTLE = Answer(429)
    FAIL = Answer(500)
    GONE = Answer(410)

    def __init__(self, credentials: Credentials | None = None, *, port: int = 0) -> None:
        super().__init__(credentials, port=port)
        self.secrets: dict[str, str] = {}

    @property
    def section(self) -> dict[str, Any]:
        return {"type": "webhook"}

    def read(self, request: Request) -> Call:
        return Call(request.path, request.headers, request.body, request.method, request.at)

    def refusal(self, arrival: Call) -> Answer | None:
        problem = self._problem(arrival)
        return Answer(400, problem) if problem else None

    def address(self, arrival: Call) -> str:
        return arrival.path

    def _problem(self, call: Call) -> str | None:
        headers = call.headers
        webhook_id, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
        if call.method != "POST" or headers.get("content-type") != "application/json":
            return "not a POST of JSON"
        if not webhook_id or "." in webhook_id:
            return "bad webhook-id"
        if not timestamp.isdecimal() or abs(int(timestamp) - call.at) > _TOLERANCE_SECONDS:
            return "bad webhook-timestamp"
        signatures = headers.get("webhook-signature", "").split()
        if not signatures:
            return "no webhook-signature"
        if secret := self.secrets.get(call.path):
            key = base64.b64decode(secret.removeprefix("whsec_"))
            digest = hmac.digest(key, f"{webhook_id}.{timestamp}.".encode() + call.body, "sha256")
            if f"v1,{base64.b64encode(digest).decode()}" not in signatures:
                return "wrong webhook-signature"
        try:
            json.loads(call.body)
        except ValueError:
            return "the body is not JSON"
        return None
