"""Spreads a client's connections over several pools.

For each request libcurl walks past every busy connection that its pool has to the same server. With a
thousand in flight, that walk would be the largest cost of a request.
"""

import pycurl

_REQUESTS_BEFORE_NEXT_POOL = 8


class Pool:
    """A set of connections, and the idle handles that draw on it."""

    __slots__ = ("connections", "idle")

    def __init__(self) -> None:
        self.idle: list[pycurl.Curl] = []
        self.connections = _new_connections()

    def attach(self, curl: pycurl.Curl) -> None:
        curl.unsetopt(pycurl.SHARE)
        curl.setopt(pycurl.SHARE, self.connections)

    def renew(self) -> None:
        """The old connections close once the last handle that is using them has been attached again."""
        self.connections = _new_connections()
        for curl in self.idle:
            self.attach(curl)


class _Server:
    __slots__ = ("free", "places")

    def __init__(self) -> None:
        self.places = 0
        self.free: list[Pool] = []


class Pools:
    """A quiet server always gets the same pool, and a busy one the pool in which a request just ended."""

    def __init__(self, count: int) -> None:
        self.all = [Pool() for _ in range(count)]
        self._busy: dict[str, _Server] = {}

    def take(self, name: str) -> Pool:
        server = self._busy.get(name)
        if server is None:
            server = self._busy[name] = _Server()
        elif server.free:
            return server.free.pop()
        step = server.places // _REQUESTS_BEFORE_NEXT_POOL
        server.places += 1
        return self.all[(hash(name) + step) % len(self.all)]

    def give_back(self, name: str, pool: Pool) -> None:
        server = self._busy[name]
        server.free.append(pool)
        if len(server.free) == server.places:
            del self._busy[name]


def _new_connections() -> pycurl.CurlShare:
    share = pycurl.CurlShare()
    share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_CONNECT)
    return share
