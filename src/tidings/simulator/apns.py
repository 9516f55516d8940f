"""Apple's push service. An address is a device token."""

import asyncio
import json
import re
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

import jwt

from tidings.simulator.base import HOST, Answer, Simulator
from tidings.simulator.credentials import Credentials
from tidings.simulator.http2 import Headers, Http2Connection

_PATH = "/3/device/"
_MAX_PAYLOAD_BYTES = 4096
_TOKEN_LIFETIME = 60 * 60
_TOKEN_UPDATE_INTERVAL = 20 * 60
_DEVICE_TOKEN = re.compile(r"(?:[0-9a-fA-F]{2})+")
_OPTIONAL_HEADERS = {
    "apns-id": (re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"), "BadMessageId"),
    "apns-priority": (re.compile(r"1|5|10"), "BadPriority"),
    "apns-expiration": (re.compile(r"[0-9]{1,10}"), "BadExpirationDate"),
    "apns-collapse-id": (re.compile(r".{1,64}"), "BadCollapseId"),
}


@dataclass
class Push:
    token: str
    headers: dict[str, str]
    body: bytes
    at: float = field(default_factory=time.time)

    @property
    def payload(self) -> Any:
        return json.loads(self.body)


class ApnsSimulator(Simulator[Push]):
    THROTTLE = Answer(429, "TooManyRequests")
    FAIL = Answer(500, "InternalServerError")
    GONE = Answer(410, "Unregistered")

    key_id = "ABC123DEFG"
    team_id = "DEF123GHIJ"
    topic = "com.example.app"

    def __init__(
        self,
        credentials: Credentials,
        *,
        port: int = 0,
        max_streams: int = 1000,
        requests_per_connection: int | None = None,
    ) -> None:
        super().__init__(port, credentials.server_context("h2"))
        self.max_streams = max_streams
        self.requests_per_connection = requests_per_connection
        self.gone_at: float | None = None  # What a 410 reports. None is the time of the request.
        self._credentials = credentials
        self._issued_at: dict[str, int] = {}

    @property
    def section(self) -> dict[str, Any]:
        return {
            "type": "apns",
            "key_file": str(self._credentials.apns_key_file),
            "key_id": self.key_id,
            "team_id": self.team_id,
            "topic": self.topic,
            "endpoint": f"https://{HOST}:{self.port}",
        }

    def check_token(self, authorization: str | None, now: float) -> Answer | None:
        if authorization is None:
            return Answer(403, "MissingProviderToken")
        issued_at = self._issued_at.get(authorization) or self._verify(authorization)
        if issued_at is None:
            return Answer(403, "InvalidProviderToken")
        self._issued_at[authorization] = issued_at
        return Answer(403, "ExpiredProviderToken") if now - issued_at > _TOKEN_LIFETIME else None

    def check_request(self, push: Push) -> Answer | None:
        headers = push.headers
        if headers[":method"] != "POST":
            return Answer(405, "MethodNotAllowed")
        if not headers[":path"].startswith(_PATH):
            return Answer(404, "BadPath")
        if not _DEVICE_TOKEN.fullmatch(push.token):
            return Answer(400, "BadDeviceToken" if push.token else "MissingDeviceToken")
        if headers.get("apns-topic") != self.topic:
            return Answer(400, "TopicDisallowed" if "apns-topic" in headers else "MissingTopic")
        for name, (pattern, reason) in _OPTIONAL_HEADERS.items():
            if name in headers and not pattern.fullmatch(headers[name]):
                return Answer(400, reason)
        if len(push.body) > _MAX_PAYLOAD_BYTES:
            return Answer(413, "PayloadTooLarge")
        try:
            visible = any(key in push.payload["aps"] for key in ("alert", "badge", "sound"))
        except (ValueError, KeyError, TypeError):
            return Answer(400, "PayloadEmpty")
        if headers.get("apns-push-type") != ("alert" if visible else "background"):
            return Answer(400, "InvalidPushType")
        if not visible and headers.get("apns-priority", "10") == "10":
            return Answer(400, "BadPriority")
        return None

    def _protocol(self) -> asyncio.Protocol:
        return _Connection(self)

    def _verify(self, authorization: str) -> int | None:
        scheme, _, token = authorization.partition(" ")
        try:
            decoded = jwt.decode_complete(
                token,
                jwt.Key.load(self._credentials.apns_public_key, "ES256"),
                algorithms=["ES256"],
                issuer=self.team_id,
                options={"require": ["iss", "iat"]},
            )
        except jwt.InvalidTokenError:
            return None
        issued_at = decoded["payload"]["iat"]
        valid = scheme.lower() == "bearer" and decoded["header"].get("kid") == self.key_id
        return issued_at if valid and isinstance(issued_at, int) else None


class _Connection(Http2Connection):
    def __init__(self, simulator: ApnsSimulator) -> None:
        super().__init__(simulator, simulator.requests_per_connection)
        self._simulator = simulator
        self._tokens: set[str] = set()
        self._token_updated_at = 0.0

    def request_received(self, stream: int, headers: Headers, body: bytes) -> None:
        simulator, named = self._simulator, dict(headers)
        push = Push(named[":path"].removeprefix(_PATH), named, body)
        simulator.note(simulator.attempts, push)
        answer = Answer(400, "DuplicateHeaders") if len(named) < len(headers) else None
        answer = answer or self._authenticate(push) or simulator.check_request(push)
        if answer is None:
            self.allow_streams(simulator.max_streams)
            issued = push.token != "00"  # Well formed, but no device's.
            answer = simulator.next_answer(push.token) if issued else Answer(400, "BadDeviceToken")
        else:
            simulator.violations.append(answer.text)
        simulator.when_due(answer, lambda: self._answer(stream, push, answer))

    def _authenticate(self, push: Push) -> Answer | None:
        if refusal := self._simulator.check_token(push.headers.get("authorization"), push.at):
            return refusal
        token = push.headers["authorization"]
        if self._tokens and token not in self._tokens:
            if push.at - self._token_updated_at < _TOKEN_UPDATE_INTERVAL:
                return Answer(429, "TooManyProviderTokenUpdates")
            self._token_updated_at = push.at
        self._tokens.add(token)
        return None

    def _answer(self, stream: int, push: Push, answer: Answer) -> None:
        if not self.is_open(stream):
            return
        if answer.drop:
            self.transport.abort()
            return
        if answer.accepts:
            self._simulator.note(self._simulator.received, push)
        refusal: dict[str, object] = {"reason": answer.text}
        if answer.status == 410:
            refusal["timestamp"] = int((self._simulator.gone_at or push.at) * 1000)
        headers = [
            (":status", str(answer.status or 200)),
            ("apns-id", push.headers.get("apns-id") or str(uuid.uuid4())),
            *answer.headers.items(),
        ]
        self.respond(stream, headers, json.dumps(refusal).encode() if answer.text else b"")
