"""Load: as much as a server takes, or a steady stream to measure latency with."""

import math
import random
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from bench import tools
from bench.checks import require
from bench.client import Client
from bench.processes import LOOPBACK, output_of
from bench.workload import CLIENTS

Item = TypeVar("Item")
Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Requests:
    """`@` in the path or body becomes a user's number. Each answer must hold `expect` exactly `times`."""

    method: str
    path: str
    users: int
    expect: str
    times: int = 1
    body: str = ""


class Saturation(NamedTuple):
    answered: int
    seconds: float

    @property
    def rate(self) -> float:
        return self.answered / self.seconds

    def require_stored(self, stored: int) -> None:
        """wrk stops with up to one request a client unanswered, which the server may have stored too."""
        require(
            self.answered <= stored <= self.answered + CLIENTS,
            f"{self.answered:,} sends were answered, but {stored:,} are stored",
        )


class Probe(NamedTuple):
    number: int
    notification: str
    sent_at: float
    answered_at: float


def saturate(server: Client, requests: Requests, *, seconds: int, core: int) -> Saturation:
    """64 connections of wrk, each sending its next request as soon as the last is answered."""
    headers = server.headers | {"Content-Type": "application/json"}
    command = [
        *(tools.program("wrk"), "--threads=1", f"--connections={CLIENTS}", f"--duration={seconds}s"),
        *("--timeout=30s", f"--script={Path(__file__).with_suffix('.lua')}"),
        *(f"--header={name}: {value}" for name, value in headers.items()),
        *(f"http://{LOOPBACK}:{server.port}", "--", requests.method, requests.path, requests.body),
        *(requests.users, requests.expect, requests.times),
    ]
    report = output_of(command, core=core, timeout=seconds + 30)
    answered, elapsed, failed, example = report.partition("RESULT\t")[2].split("\t", 3)
    require(int(failed) == 0, f"{failed} of {answered} requests to {requests.path} went wrong. {example}")
    require(int(answered) > 0, f"No request to {requests.path} was answered")
    return Saturation(int(answered), float(elapsed))


def concurrently(call: Callable[[Item], Reply], items: Iterable[Item], clients: int = CLIENTS) -> list[Reply]:
    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(call, items))


def stream(send: Callable[[int], str], *, rate: float, until: Callable[[], bool]) -> list[Probe]:
    """Sends at random moments, `rate` a second, never waiting for an answer: a stall cannot hide."""

    def probe(number: int, sent_at: float) -> Probe:
        return Probe(number, send(number), sent_at, time.monotonic())

    chance = random.Random(rate)
    probes = []
    with ThreadPoolExecutor(CLIENTS) as pool:
        due = time.monotonic()
        while not until():
            probes.append(pool.submit(probe, len(probes), time.monotonic()))
            due += chance.expovariate(rate)
            time.sleep(max(0, due - time.monotonic()))
    return [each.result() for each in probes]


def stream_during(
    work: Callable[[], object], *streams: tuple[Callable[[int], str], float]
) -> list[list[Probe]]:
    """Runs a stream for each (send, rate) for as long as `work` takes."""
    with ThreadPoolExecutor(1 + len(streams)) as pool:
        working = pool.submit(work)
        probing = [pool.submit(stream, send, rate=rate, until=working.done) for send, rate in streams]
    working.result()
    return [each.result() for each in probing]


def percentile_ms(seconds: Sequence[float], percent: float) -> float:
    require(seconds, "The work ended before any latency was sampled: raise --scale")
    return 1000 * sorted(seconds)[math.ceil(len(seconds) * percent / 100) - 1]
