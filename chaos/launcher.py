"""Starts a server with changes that no setting offers. The chaos run and the cluster's tests use it.

python chaos/launcher.py [--lease SECONDS] [--clock FILE]
"""

import argparse
import os
import signal
import sys
import time
from pathlib import Path


def _set_lease(seconds: float) -> None:
    from tidings.queue import outbox

    outbox.LAPSING = round(outbox.LAPSING * seconds * 1000 / outbox.LEASE)
    outbox.LEASE = round(seconds * 1000)


def _skew_clock(file: Path) -> None:
    """The machine's clock is ahead by the seconds in this file, which is read again on SIGUSR1."""
    true_time, lead = time.time_ns, 0

    def read(*_: object) -> None:
        nonlocal lead
        lead = int(file.read_text()) * 10**9

    read()
    signal.signal(signal.SIGUSR1, read)
    time.time_ns = lambda: true_time() + lead


def _name_the_sender() -> None:
    """So that a receiver can tell which process each request came from."""
    from tidings.net.http import HttpClient

    post = HttpClient.post
    HttpClient.post = lambda self, url, headers, *rest, **options: post(
        self, url, [*headers, f"Sender: {os.getpid()}"], *rest, **options
    )


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--lease", type=float)
    parser.add_argument("--clock", type=Path)
    options = parser.parse_args()
    # Before the modules that derive their own times from it are imported.
    if options.lease:
        _set_lease(options.lease)
    if options.clock:
        _skew_clock(options.clock)
    _name_the_sender()

    from tidings import server

    return server.main({})


if __name__ == "__main__":
    sys.exit(main())
