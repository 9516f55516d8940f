"""The base of the simulators that speak HTTP/1.1."""

import asyncio
import json
import time
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, cast
from urllib.parse import parse_qsl

import httptools

from tidings.simulator.base import HOST, Answer, Simulator, T
from tidings.simulator.credentials import Credentials


@dataclass
class Request:
    path: str  # With its query.
    headers: dict[str, str]  # Names are in lower case.
    body: bytes
    method: str = "POST"
    at: float = field(default_factory=time.time)

    @property
    def payload(self) -> Any:
        return json.loads(self.body)

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))


class HttpSimulator(Simulator[T]):
    """Speaks HTTPS when it is given credentials. A subclass says what a request means."""

    def __init__(self, credentials: Credentials | None = None, *, port: int = 0) -> None:
        super().__init__(port, credentials.server_context("http/1.1") if credentials else None)

    def url(self, path: str = "") -> str:
        """As a user's URL, the server reaches it only with `[network] allow = ["127.0.0.1/32"]`."""
        return f"{'https' if self._tls else 'http'}://{HOST}:{self.port}{path}"

    def aside(self, request: Request) -> Answer | None:
        """Answers, as it stands and off the record, a request that is no message: a sign-in, say."""
        return None

    @abstractmethod
    def read(self, request: Request) -> T:
        """What `attempts` and `received` keep of a request, however malformed it is."""

    @abstractmethod
    def refusal(self, arrival: T) -> Answer | None:
        """The answer to a request that breaks a rule. Its text goes into `violations`."""

    @abstractmethod
    def address(self, arrival: T) -> str:
        """Whose script answers it."""

    def render(self, arrival: T, answer: Answer) -> Answer:
        """Puts an answer into the service's own words. The text becomes the body, and no status is 200."""
        return answer

    def judge(self, arrival: T) -> Answer:
        self.note(self.attempts, arrival)
        if refusal := self.refusal(arrival):
            self.violations.append(refusal.text)
            return refusal
        return self.next_answer(self.address(arrival))

    def _protocol(self) -> asyncio.Protocol:
        return _Connection(self)


class _Connection(asyncio.Protocol):
    def __init__(self, simulator: HttpSimulator[Any]) -> None:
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
        except httptools.HttpParserCallbackError:
            raise  # The simulator's own fault, not the client's.
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._simulator.violations.append("not HTTP/1.1")
            self._transport.abort()

    def on_message_begin(self) -> None:
        self._request = Request("", {}, b"")

    def on_url(self, url: bytes) -> None:
        self._request.path += url.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        key = name.decode().lower()
        if key in self._request.headers:
            self._simulator.violations.append(f"a repeated {key} header")
        self._request.headers[key] = value.decode("latin-1")

    def on_body(self, body: bytes) -> None:
        self._request.body += body

    def on_message_complete(self) -> None:
        simulator, request = self._simulator, self._request
        request.method = self._parser.get_method().decode()
        if aside := simulator.aside(request):
            simulator.when_due(aside, lambda: self._respond(aside))
            return
        arrival = simulator.read(request)
        answer = simulator.judge(arrival)
        simulator.when_due(answer, lambda: self._respond(answer, arrival))

    def _respond(self, answer: Answer, arrival: object = None) -> None:
        if answer.drop or self._transport.is_closing():
            self._transport.abort()
            return
        if arrival is not None:
            if answer.accepts:
                self._simulator.note(self._simulator.received, arrival)
            answer = self._simulator.render(arrival, answer)
        body = answer.text.encode()
        headers = {"content-length": len(body), **answer.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._transport.write(f"HTTP/1.1 {answer.status or 200} Simulated\r\n{lines}\r\n".encode() + body)
        # A script that promises more than it sends stands for a reply that was cut off.
        if int(answer.headers.get("content-length", 0)) > len(body):
            self._transport.close()
