"""What the server costs at rest, during an import, and on disk."""

import hashlib
import time
from collections.abc import Iterator

from bench import audiences
from bench.checks import require, require_equal
from bench.figures import Baseline, Figure, compared
from bench.load import percentile_ms
from bench.measurements.fan_out import plain_apns
from bench.measurements.inbox import write_rows
from bench.run import Run
from bench.server import Tidings, to_user

_PAUSE_BETWEEN_SENDS = 0.05
# Ten times the users in no more than a quarter more memory: room for caches that fill, and none for rows.
_FLAT_MEMORY = 1.25


def idle(run: Run) -> Iterator[Figure]:
    """100 pushes and 100 webhooks go to one user, 50 ms apart, each timed from its request to the receiver.
    Then the server is left alone for 15 s, for its CPU time and resident size."""
    devices = [audiences.phone(0), {"platform": "webhook", "url": run.receiver.webhook_url(0)}]
    with run.tidings() as tidings:
        audiences.import_users(tidings, 1, lambda user: {"devices": devices})
        for channel in ("push", "webhook"):
            _wait_for_one(run, tidings, channel, f"{channel}-connecting")
            with run.timed(tidings, f"idle-{channel}"):
                sends = range(run.scaled(100, at_least=30))
                waits = [_wait_for_one(run, tidings, channel, f"{channel}-{number}") for number in sends]
            yield Figure(f"Idle: send to {channel} receiver, p50", percentile_ms(waits, 50), "ms", floor=10)
            yield Figure(f"Idle: send to {channel} receiver, p99", percentile_ms(waits, 99), "ms")

        with run.timed(tidings, "idle") as timing:
            cpu_before = tidings.process.cpu_seconds()
            time.sleep(run.scaled(15, at_least=5))
            cpu = tidings.process.cpu_seconds() - cpu_before
        yield Figure("Idle: CPU", 100 * cpu / timing.seconds, "%", floor=1)
        yield Figure("Idle: memory", tidings.process.memory_mb(), "MB", floor=120)


def importing(run: Run) -> Iterator[Figure]:
    """A CSV of a million rows (`Email, First Name, Plan`, in no order) is imported into a topic of an empty
    server, timed until the reply. Peak resident size is compared with that for a tenth of the rows."""
    users = run.scaled(1_000_000, at_least=1000)
    _, small_memory = _import_mailing_list(run, users // 10)
    seconds, memory = _import_mailing_list(run, users)
    yield Figure(f"Importing {users:,} users", seconds, "s", floor=60 * run.scale)
    yield compared("Memory during it", memory, "MB", Baseline("a tenth of them", small_memory), _FLAT_MEMORY)


def stored_bytes(run: Run) -> Iterator[Figure]:
    """The growth of the stopped server's database over the `apns` and `inbox-rows` measurements, divided by
    their deliveries. It covers every table and index, and on SQLite leaves out free pages."""
    written = write_rows(run)
    sizes = {"a push": plain_apns(run).bytes_a_delivery, "an inbox": written.stored_bytes / written.rows}
    for kind, size in sizes.items():
        require(size > 0, f"The database did not grow with {kind} delivery")
        yield Figure(f"Stored for {kind} delivery", size, "bytes", 150, 80)


def _wait_for_one(run: Run, tidings: Tidings, channel: str, tag: str) -> float:
    sent_at = time.monotonic()
    sent = tidings.send(to_user(0, channel, tag))
    time.sleep(_PAUSE_BETWEEN_SENDS)
    waited = run.receiver.last_arrival(tag, [0]) - sent_at
    tidings.wait_until_done(sent)
    tidings.require_counts([sent], **{channel: 1})
    time.sleep(_PAUSE_BETWEEN_SENDS / 5)
    return waited


def _import_mailing_list(run: Run, users: int) -> tuple[float, float]:
    mailing_list = run.path("users.csv")
    with mailing_list.open("w") as file:
        file.write("Email,First Name,Plan\n")
        file.writelines(
            f"{_email(user)},Reader {user},{('free', 'pro')[user % 2]}\n" for user in range(users)
        )

    with run.tidings() as tidings, mailing_list.open("rb") as file:
        with run.timed(tidings, f"import-{users}") as timing:
            tidings.import_users(iter(lambda: file.read(1 << 16), b""), "text/csv", users, "?topic=news")
        memory = tidings.process.peak_memory_mb()
        for email in map(_email, range(users - 1, -1, -(users // 100))):
            require_equal("An imported user's email", tidings.api.get(f"/v1/users/{email}")["email"], email)
            subscriptions = tidings.api.get(f"/v1/users/{email}/subscriptions")["items"]
            require_equal("An imported user's subscriptions", len(subscriptions), 1)
    return timing.seconds, memory


def _email(user: int) -> str:
    return f"{hashlib.blake2s(b'%d' % user, digest_size=3).hexdigest()}.{user}@example.com"
