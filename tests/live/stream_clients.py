"""The two kinds of client, with the same few methods. Events are `{event, id, data}`."""

import http.client
import json
import socket
from contextlib import AbstractContextManager
from urllib.parse import urlencode, urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

PATIENCE = 20


class Refused(Exception):
    def __init__(self, status, body):
        super().__init__(status, body)
        self.status, self.problem = status, json.loads(body)


class _Client(AbstractContextManager):
    last_id = None

    def next(self):
        """None once the stream has ended."""
        if event := self._receive():
            assert int(event["id"].partition(".")[0]) >= int((self.last_id or "0").partition(".")[0])
            self.last_id = event["id"]
        return event

    def state(self):
        """The next event, which must be one, without the fields that say nothing."""
        event = self.next()
        assert event["event"] == "state"
        return {name: value for name, value in event["data"].items() if value or name == "unread"}

    def greeted(self):
        assert list(self.state()) == ["unread"]
        return self

    def items(self, count):
        found = []
        while len(found) < count:
            event = self.next()
            found += [event["data"]] if event["event"] == "notification" else []
        return found

    def ids(self, count):
        return [item["id"] for item in self.items(count)]

    def __exit__(self, *_):
        self.close()


def _headers(token, headers):
    return ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})


def _connected(url, narrow):
    address, connection = urlsplit(url), socket.socket()
    if narrow:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
    connection.connect((address.hostname, address.port))
    return connection


class Events(_Client):
    def __init__(self, url, token=None, *, after=None, headers=None, narrow=False, **query):
        connection = http.client.HTTPConnection(urlsplit(url).netloc)
        connection.sock = _connected(url, narrow)
        connection.sock.settimeout(PATIENCE)
        headers = _headers(token, headers) | ({"Last-Event-ID": after} if after else {})
        connection.request("GET", f"/v1/me/stream?{urlencode(query)}", headers=headers)
        self.response = connection.getresponse()
        if self.response.status != 200:
            with self.response:
                refusal = Refused(self.response.status, self.response.read())
            connection.close()
            raise refusal

    def _receive(self):
        fields = {}
        try:
            for line in self.response:
                if line == b"\n" and "data" in fields:
                    return {"event": fields["event"], "id": fields["id"], "data": json.loads(fields["data"])}
                name, _, value = line.removesuffix(b"\n").partition(b": ")
                fields[name.decode()] = value.decode(errors="replace")
        except (http.client.IncompleteRead, ConnectionError):
            pass
        return None

    def close(self):
        self.response.close()


class Socket(_Client):
    def __init__(
        self, url, token=None, *, after=None, headers=None, narrow=False, subprotocols=None, **query
    ):
        query |= {"last_event_id": after} if after else {}
        self.closed = None
        try:
            self.socket = connect(
                f"ws://{urlsplit(url).netloc}/v1/me/socket?{urlencode(query)}",
                sock=_connected(url, narrow),
                additional_headers=_headers(token, headers),
                subprotocols=subprotocols,
                max_queue=1 if narrow else None,
                close_timeout=0.1,
            ).__enter__()
        except InvalidStatus as refusal:
            raise Refused(refusal.response.status_code, refusal.response.body) from None

    def _receive(self):
        try:
            return json.loads(self.socket.recv(PATIENCE))
        except ConnectionClosed as end:
            self.closed = end.rcvd
            return None

    def close(self):
        self.socket.close()
