"""A webhook receiver. An address is a path, such as `/ada`."""

import asyncio
import base64
import hmac
import json
import time
from dataclasses import dataclass, field
from typing import Any, cast

import httptools

from tidings.simulator.base import HOST, Answer, Simulator
from tidings.simulator.credentials import Credentials

_TOLERANCE_SECONDS = 300


@dataclass
class Call:
    path: str
    headers: dict[str, str]  # Names are in lower case.
    body: bytes
    at: float = field(default_factory=time.time)

    @property
    def id(self) -> str:
        return self.headers["webhook-id"]

    @property
    def payload(self) -> Any:
        return json.loads(self.body)


class WebhookSimulator(Simulator[Call]):
    """Speaks HTTPS when it is given credentials. Verifies the signature on each path in `secrets`."""

    THROTTLE = Answer(429)
    FAIL = Answer(500)
    GONE = Answer(410)

    def __init__(self, credentials: Credentials | None = None, *, port: int = 0) -> None:
        super().__init__(port, credentials.server_context("http/1.1") if credentials else None)
        self.secrets: dict[str, str] = {}

    @property
    def section(self) -> dict[str, Any]:
        return {"type": "webhook"}

    def url(self, path: str) -> str:
        """The server reaches it only with `[network] allow = ["127.0.0.1/32"]`."""
        return f"{'https' if self._tls else 'http'}://{HOST}:{self.port}{path}"

    def judge(self, method: bytes, call: Call) -> Answer:
        self.note(self.attempts, call)
        if problem := self._problem(method, call):
            self.violations.append(problem)
            return Answer(400, problem)
        return self.next_answer(call.path)

    def _protocol(self) -> asyncio.Protocol:
        return _Connection(self)

    def _problem(self, method: bytes, call: Call) -> str | None:
        headers = call.headers
        webhook_id, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
        if method != b"POST" or headers.get("content-type") != "application/json":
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


class _Connection(asyncio.Protocol):
    def __init__(self, simulator: WebhookSimulator) -> None:
        self._simulator = simulator
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._simulator.opened(self._transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._simulator.closed(self._transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._simulator.violations.append("not HTTP/1.1")
            self._transport.abort()

    def on_message_begin(self) -> None:
        self._call = Call("", {}, b"")

    def on_url(self, url: bytes) -> None:
        self._call.path += url.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._call.headers[name.decode().lower()] = value.decode("latin-1")

    def on_body(self, body: bytes) -> None:
        self._call.body += body

    def on_message_complete(self) -> None:
        call = self._call
        answer = self._simulator.judge(self._parser.get_method(), call)
        self._simulator.when_due(answer, lambda: self._respond(call, answer))

    def _respond(self, call: Call, answer: Answer) -> None:
        if answer.drop or self._transport.is_closing():
            self._transport.abort()
            return
        if answer.accepts:
            self._simulator.note(self._simulator.received, call)
        body = answer.text.encode()
        headers = {"content-length": len(body), **answer.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._transport.write(f"HTTP/1.1 {answer.status or 200} Simulated\r\n{lines}\r\n".encode() + body)
