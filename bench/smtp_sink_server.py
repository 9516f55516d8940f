"""A bare SMTP server that tallies whole mails, and answers on a control port as the receiver does."""

import asyncio
import json
import sys
import time
from base64 import b64encode
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, field

import uvloop

from bench import newsletter
from bench.processes import LOOPBACK

_SAMPLE_ONE_IN = 1000
_SMALLEST = len(newsletter.TEXT) + len(newsletter.HTML)
_END = b"\r\n.\r\n"
_LAST_BOUNDARY = b"--" + _END
_OK = b"250 OK\r\n"
_REPLIES = {
    b"EHLO": b"250-sink\r\n250-8BITMIME\r\n250 SIZE 10000000\r\n",
    b"MAIL": _OK,
    b"RCPT": _OK,
    b"RSET": _OK,
    b"DATA": b"354 Go on\r\n",
    b"QUIT": b"221 Bye\r\n",
}


@dataclass
class Tally:
    count: int = 0
    recipient_sum: int = 0
    last_at: float = 0
    samples: dict[int, str] = field(default_factory=dict)


tallies: defaultdict[str, Tally] = defaultdict(Tally)


class Connection(asyncio.Protocol):
    """It does not offer PIPELINING, so what has arrived is at most one command or one mail."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._write = transport.write
        self._pending = b""
        self._in_mail = False
        self._recipient: int | None = None
        self._write(b"220 sink\r\n")

    def data_received(self, data: bytes) -> None:
        data = self._pending + data
        if not data.endswith(_END if self._in_mail else b"\r\n"):
            self._pending = data
            return
        self._pending = b""
        self._write(self._take_mail(data) if self._in_mail else self._take_command(data))

    def _take_command(self, line: bytes) -> bytes:
        verb = line[:4].upper()
        if verb == b"RCPT":
            self._recipient = int(line.partition(b"@")[0][-10:])
        self._in_mail = verb == b"DATA"
        return _REPLIES.get(verb, b"502 Not here\r\n")

    def _take_mail(self, mail: bytes) -> bytes:
        recipient, self._recipient, self._in_mail = self._recipient, None, False
        if recipient is None or len(mail) < _SMALLEST or not mail.endswith(_LAST_BOUNDARY):
            return b"554 5.6.0 Not a whole mail\r\n"
        opening = mail.index(b"~") + 1
        tally = tallies[mail[opening : mail.index(b"~", opening)].decode()]
        tally.count += 1
        tally.recipient_sum += recipient
        tally.last_at = time.monotonic()
        if recipient % _SAMPLE_ONE_IN == 0:
            tally.samples[recipient] = b64encode(
                mail.removesuffix(b".\r\n").replace(b"\n..", b"\n.")
            ).decode()
        return _OK


async def answer_control(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while request := await reader.readuntil(b"\r\n\r\n"):
            path, _, tag = request.split()[1].decode().partition("?tag=")
            tally = tallies[tag]
            answers = {"/tally": [tally.count, tally.recipient_sum, tally.last_at], "/samples": tally.samples}
            body = json.dumps(answers[path]).encode()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


async def serve(port: int, control_port: int) -> None:
    async with await asyncio.get_running_loop().create_server(Connection, LOOPBACK, port):
        control = await asyncio.start_server(answer_control, LOOPBACK, control_port)
        await control.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*map(int, sys.argv[1:])))
