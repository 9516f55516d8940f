"""Repeats one finished mail as fast as a server takes it, and prints the seconds it took."""

import selectors
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench import newsletter, workload
from bench.checks import require
from bench.processes import LOOPBACK


def replay(port: int, mail: bytes, mails: int) -> float:
    data = mail.replace(b"\n.", b"\n..") + b".\r\n"
    users = iter(range(mails))

    def conversation() -> Iterator[bytes]:
        yield b"EHLO replay\r\n"
        for user in users:
            yield b"MAIL FROM:<news@example.com>\r\n"
            yield b"RCPT TO:<%b>\r\n" % workload.email_address(user).encode()
            yield b"DATA\r\n"
            yield data

    started_at = time.monotonic()
    with selectors.DefaultSelector() as selector:
        for _ in range(newsletter.CONNECTIONS):
            selector.register(
                socket.create_connection((LOOPBACK, port)), selectors.EVENT_READ, conversation()
            )
        while selector.get_map():
            for key, _ in selector.select():
                reply = key.fileobj.recv(1024)
                require(reply.startswith((b"2", b"354")), f"The server answered {reply!r}")
                if line := next(key.data, None):
                    key.fileobj.sendall(line)
                else:
                    selector.unregister(key.fileobj).fileobj.close()
    return time.monotonic() - started_at


if __name__ == "__main__":
    port, path, mails = sys.argv[1:]
    print(replay(int(port), Path(path).read_bytes(), int(mails)))
