"""`--workers N`: several processes on one port. One that dies is started again."""

import logging
import multiprocessing
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

log = logging.getLogger(__name__)

# Seconds before a process is replaced, so that one that cannot start does not spin.
_PAUSE = 1.0

# Runs in a child, and is told whether that is the first. The child writes to the socket once it serves, and
# stops when the socket closes.
Serve = Callable[[bool, socket.socket], int]


class _Stop(Exception):
    pass


def supervise(count: int, serve: Serve) -> int:
    """Returns the exit code. The first starts alone, so a bad setting is reported once."""
    children: dict[BaseProcess, socket.socket] = {}
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, _stop)
    try:
        if not children[_start(serve, children, first=True)].recv(1):
            return 1
        while True:
            while len(children) < count:
                _start(serve, children, first=False)
            wait([child.sentinel for child in children])
            for child in [child for child in children if not child.is_alive()]:
                log.error(
                    "a process has ended, and is replaced", extra={"pid": child.pid, "code": child.exitcode}
                )
                children.pop(child).close()
            time.sleep(_PAUSE)
    except _Stop:
        return 0
    finally:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        for line in children.values():
            line.close()
        for child in children:
            child.join()


def _start(serve: Serve, children: dict[BaseProcess, socket.socket], *, first: bool) -> BaseProcess:
    ours, theirs = socket.socketpair()

    def run() -> None:
        for line in (ours, *children.values()):
            line.close()
        with suppress(_Stop):
            sys.exit(serve(first, theirs))

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    theirs.close()
    children[child] = ours
    return child


def _stop(*_: object) -> None:
    raise _Stop
