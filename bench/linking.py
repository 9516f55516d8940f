"""Numbered short links, and the load that visits them."""

import http.client
import random
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from bench import tools
from bench.checks import require, require_equal
from bench.processes import LOOPBACK, output_of
from bench.run import Run
from bench.storage import SqliteStore, Store
from bench.workload import CLIENTS

# Odd, so that each number has an alias of its own, far from those of its neighbours.
_SCATTER = 506_952_113
_TARGET = "https://shop.example/products/{}?utm_source=newsletter&utm_medium=email"
_SAMPLE = 200

BROWSER = {
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Referer": "https://news.example/",
}


class Visits(NamedTuple):
    answered: int
    seconds: float
    p99_ms: float


def alias(number: int) -> str:
    return f"{number * _SCATTER % 2**32:08x}"


def target(number: int | str) -> str:
    return _TARGET.format(number)


@contextmanager
def stored(run: Run, count: int) -> Iterator[Store]:
    """A stopped server's data, with links 1 to `count`."""
    with run.store() as store:
        with run.tidings_on(store):
            pass
        add(store, 1, count)
        yield store


def add(store: Store, first: int, last: int) -> None:
    """Straight into the table, since ten million would take minutes through the API."""
    scattered, is_sqlite = f"n * {_SCATTER} % {2**32}", isinstance(store, SqliteStore)
    name = f"printf('%08x', {scattered})" if is_sqlite else f"lpad(to_hex({scattered}), 8, '0')"
    url = target("' || n || '")
    with closing(store.connect()) as database:
        if is_sqlite:
            database.execute("PRAGMA cache_size = -400000")
        database.execute(
            f"""WITH RECURSIVE numbers(n) AS (
                SELECT CAST({first} AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
            INSERT INTO links (id, alias, app_id, url, created_at, earlier_clicks)
            SELECT n, {name}, 1, '{url}', 1800000000000, 0 FROM numbers"""
        )
        database.execute(f"UPDATE counters SET value = {last} WHERE name = 'link'")


def visit(connection: http.client.HTTPConnection, number: int) -> None:
    connection.request("GET", f"/{alias(number)}", headers=BROWSER)
    response = connection.getresponse()
    response.read()
    require_equal("A redirect", (response.status, response.getheader("Location")), (302, target(number)))


def check_sample(port: int, links: int) -> int:
    """Returns how many it visited."""
    with closing(http.client.HTTPConnection(LOOPBACK, port)) as connection:
        for number in random.Random(links).choices(range(1, links + 1), k=_SAMPLE):
            visit(connection, number)
    return _SAMPLE


def saturate(port: int, links: int, *, seconds: int, core: int) -> Visits:
    """Only statuses are checked here: reading each answer in Lua would make wrk slower than nginx."""
    command = [
        *(tools.program("wrk"), "--threads=1", f"--connections={CLIENTS}", f"--duration={seconds}s"),
        *("--timeout=30s", f"--script={Path(__file__).with_suffix('.lua')}"),
        *(f"--header={name}: {value}" for name, value in BROWSER.items()),
        *(f"http://{LOOPBACK}:{port}", "--", links, _SCATTER),
    ]
    report = output_of(command, core=core, timeout=seconds + 30)
    answered, elapsed, failed, p99_ms = report.partition("RESULT\t")[2].split()
    require(int(answered) > 0 and int(failed) == 0, f"{failed} of {answered} redirects went wrong")
    return Visits(int(answered), float(elapsed), float(p99_ms))
