"""A small HTTP client, light enough not to show in a latency of a few milliseconds."""

import http.client
import json
import time
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from bench.checks import Failed, require
from bench.processes import LOOPBACK

# Servers close idle connections, and a POST that meets a closed one cannot safely be repeated.
_LONGEST_IDLE = 2


class Client:
    """Safe to share between threads. Any answer but a 2xx fails the measurement."""

    def __init__(self, port: int, headers: Mapping[str, str] | None = None) -> None:
        self.port = port
        self.headers = dict(headers or {})
        self._idle: deque[tuple[http.client.HTTPConnection, float]] = deque()

    def get(self, path: str) -> Any:
        return self.request("GET", path)

    def post(self, path: str, body: object) -> Any:
        return self.request("POST", path, json.dumps(body).encode())

    def request(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        content_type: str = "application/json",
    ) -> Any:
        connection = self._connection()
        try:
            connection.request(method, path, body, self.headers | {"Content-Type": content_type})
            response = connection.getresponse()
            reply = response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise Failed(f"{method} {path} got no answer: {error!r}") from None
        self._idle.append((connection, time.monotonic()))
        require(200 <= response.status < 300, f"{method} {path} answered {response.status}: {reply[:500]!r}")
        return json.loads(reply) if reply else None

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _connection(self) -> http.client.HTTPConnection:
        try:
            connection, last_used = self._idle.pop()
        except IndexError:
            return http.client.HTTPConnection(LOOPBACK, self.port, timeout=600)
        if time.monotonic() - last_used > _LONGEST_IDLE:
            connection.close()  # It opens again on the next request.
        return connection
