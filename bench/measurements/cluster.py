"""Several workers on one PostgreSQL and one Valkey."""

import os
from collections.abc import Iterator
from pathlib import Path

import psycopg

from bench import audiences
from bench.audiences import EVERYONE
from bench.checks import require, wait_until
from bench.figures import Baseline, Figure, compared
from bench.measurements.entry import Measurement
from bench.run import Run
from bench.server import to_topic

_SLOW_ANSWER = 0.1
# One origin may have half of these in flight.
_CONCURRENCY = 100
_EACH = 5000


def workers(run: Run) -> Iterator[Figure]:
    """One send to 5,000 webhooks for each of 1, 2 and 4 processes, all on the one core. The receiver answers
    after 100 ms, and each process has 50 requests in flight, so the cores are not the limit. PostgreSQL's
    CPU time is that of all its processes, so it must run on this machine."""
    require(bool(run.valkey), "This needs --postgres and --valkey")
    alone = None
    for count in (1, 2, 4):
        rate, cpu = _send(run, count)
        work = f"Slow webhooks, {count} worker{'s' * (count > 1)}"
        yield compared(work, rate, "/s", alone, 3.5 if count == 4 else None)
        yield Figure(f"{work}: PostgreSQL's CPU for 1,000 deliveries", cpu, "ms")
        alone = alone or Baseline("One worker", rate)


def costs(run: Run) -> Iterator[Figure]:
    """The CPU time of one process and of PostgreSQL, and the bytes, for `apns` at full speed."""
    require(bool(run.postgres), "This needs --postgres")
    audience = audiences.phones(run)
    with run.store(audience.store) as store:
        with run.tidings_on(store) as tidings:
            before = tidings.process.cpu_seconds(), database_cpu_seconds(run)
            with run.timed(tidings, "costs") as timing:
                sent = tidings.send(to_topic(EVERYONE, "push", "all"))
                run.receiver.last_arrival("all", audience.users)
                tidings.wait_until_done(sent)
            own, theirs = tidings.process.cpu_seconds() - before[0], database_cpu_seconds(run) - before[1]
            tidings.require_counts([sent], push=audience.size)
        loaded, grown = audience.store.used_bytes(), store.used_bytes() - audience.store.used_bytes()
    yield Figure("One send to APNs devices", audience.size / timing.seconds, "/s")
    yield Figure("The worker's CPU for 1,000 deliveries", own / audience.size * 1e6, "ms")
    yield Figure("PostgreSQL's CPU for 1,000 deliveries", theirs / audience.size * 1e6, "ms")
    yield Figure("A delivery, before any vacuum", grown / audience.size, "bytes")
    yield Figure("A user with a device and a subscription", loaded / audience.size, "bytes")


def _send(run: Run, count: int) -> tuple[float, float]:
    users = count * run.scaled(_EACH, at_least=1000)
    settings = f'workers = {count}\n[providers.webhook]\ntype = "webhook"\nconcurrency = {_CONCURRENCY}\n'

    def fields(user: int) -> dict[str, object]:
        return {
            "topics": [EVERYONE],
            "devices": [{"platform": "webhook", "url": run.receiver.webhook_url(user)}],
        }

    with run.tidings(settings=settings) as tidings:
        audiences.import_users(tidings, users, fields)
        wait_until(
            "every worker to start",
            lambda: tidings.api.get("/v1/providers/webhook")["window"] == count * _CONCURRENCY,
            timeout=60,
            every=0.2,
        )
        run.receiver.behave(delay=_SLOW_ANSWER)
        before = database_cpu_seconds(run)
        with run.timed(tidings, f"workers-{count}") as timing:
            sent = tidings.send(to_topic(EVERYONE, "webhook", "all"))
            run.receiver.last_arrival("all", range(users))
        cpu = database_cpu_seconds(run) - before
        tidings.wait_until_done(sent)
        tidings.require_counts([sent], webhook=users)
    return users / timing.seconds, cpu / users * 1e6


def database_cpu_seconds(run: Run) -> float:
    """The postmaster's own, with that of its children, dead and alive."""

    def stat(pid: int | str) -> list[str]:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()

    with psycopg.connect(run.postgres) as database:
        postmaster = stat(database.info.backend_pid)[1]
        children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
        ticks = sum(int(field) for pid in (postmaster, *children) for field in stat(pid)[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


MEASUREMENTS = {
    "workers": Measurement(workers, by_default=False),
    "costs": Measurement(costs, by_default=False),
}
