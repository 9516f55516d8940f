"""What a campaign to a million devices costs everybody else."""

import time
from collections.abc import Iterator

from bench import audiences, load
from bench.audiences import EVERYONE
from bench.checks import require
from bench.figures import Figure
from bench.load import percentile_ms
from bench.measurements.latency import ordinary_poster, waits_for_last_push
from bench.run import Run
from bench.server import to_topic, to_user

_URGENT_A_SECOND = 20
_POSTS_A_SECOND = 4


def overtaking(run: Run) -> Iterator[Figure]:
    """For the whole of a campaign to 1M APNs devices at normal priority, 20 high-priority pushes and four
    300-follower posts a second go to the same provider at random moments. Each is timed from its request to
    its last arrival at the receiver. Memory is the server's peak resident size."""
    audience = audiences.followers(run)
    with run.tidings(audience.store) as tidings:

        def urgent(user: int) -> str:
            return tidings.send(to_user(user, "push", f"urgent-{user}", priority="high"))

        with run.timed(tidings, "campaign") as timing:
            sent = tidings.send(to_topic(EVERYONE, "push", "all"))
            codes, posts = load.stream_during(
                lambda: run.receiver.last_arrival("all", audience.users),
                (urgent, _URGENT_A_SECOND),
                (ordinary_poster(tidings, audience, "post"), _POSTS_A_SECOND),
            )
            tidings.wait_until_all_done()
        memory = tidings.process.peak_memory_mb()
        tidings.require_counts([sent], push=audience.size)
        tidings.require_counts([code.notification for code in codes], push=1)
        code_waits = [run.receiver.last_arrival(f"urgent-{c.number}", [c.number]) - c.sent_at for c in codes]
        post_waits = waits_for_last_push(run, tidings, audience, "post", posts)
    yield Figure(f"A campaign to {audience.size:,} devices", audience.size / timing.seconds, "/s")
    yield Figure("High-priority p99 during it", percentile_ms(code_waits, 99), "ms", 150, 25)
    yield Figure("300-follower post p99 during it", percentile_ms(post_waits, 99), "ms", 500, 100)
    yield Figure("Memory during it", memory, "MB", 300, 150)


def outage(run: Run) -> Iterator[Figure]:
    """The same campaign while APNs answers every request with 503. Memory is the server's peak resident size
    after 30 s, when the campaign must still be waiting with no delivery ended."""
    audience = audiences.followers(run)
    with run.tidings(audience.store) as tidings:
        run.receiver.behave(status=503)
        with run.timed(tidings, "outage"):
            sent = tidings.send(to_topic(EVERYONE, "push", "all"))
            time.sleep(run.scaled(30, at_least=5))
        memory = tidings.process.peak_memory_mb()
        refused = run.receiver.tally("refused").count
        require(refused, "The server never tried the provider")
        tidings.require_waiting(sent, "push")
    yield Figure("Memory with the provider down", memory, "MB", 300, 150)
    yield Figure("Tries while it was down", refused, "requests")
