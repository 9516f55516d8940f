"""How long a caller or a follower waits while the server is busy."""

import time
from collections.abc import Callable, Iterator

from bench import audiences, load
from bench.audiences import EVERYONE, STAR, Audience
from bench.checks import require, wait_until
from bench.figures import Figure
from bench.load import Probe, percentile_ms
from bench.run import Run
from bench.server import Tidings, to_topic, to_user
from bench.workload import TOPIC_SIZE

_ACCEPTS_A_SECOND = 100
_LARGE_POSTS = 20


def accept_during_fan_out(run: Run) -> Iterator[Figure]:
    """Single inbox sends arrive at random moments, 100 a second, and each is timed until its 202: once during
    a send to 200,000 APNs devices, and once while 800,000 rows are written into inboxes that hold 4M."""
    phones = audiences.phones(run)
    with run.tidings(phones.store) as tidings:
        sent = tidings.send(to_topic(EVERYONE, "push", "all"))
        p99 = _accept_p99(run, tidings, "accept-push", lambda: run.receiver.last_arrival("all", phones.users))
        tidings.require_counts([sent], push=phones.size)
    yield Figure("Accept p99 during a push fan-out", p99, "ms", floor=100)

    inboxes = audiences.inboxes(run)
    with run.tidings(inboxes.store) as tidings:
        tidings.api.post("/v1/queues/pause", {})
        posts = tidings.send_all(inboxes.a_post_to_each_topic("later"))

        def fan_out() -> None:
            tidings.api.post("/v1/queues/resume", {})
            tidings.wait_until_done(posts[-1], deliveries=len(posts) * TOPIC_SIZE, every=0.05)

        p99 = _accept_p99(run, tidings, "accept-inbox", fan_out)
        tidings.require_counts(posts, inbox=TOPIC_SIZE)
    yield Figure("Accept p99 during an inbox fan-out", p99, "ms", floor=100)


def post_to_push(run: Run) -> Iterator[Figure]:
    """Capacity is the rate at which a burst of 500 posts, to 300 followers each by inbox and push, gets done.
    Then posts arrive at random moments at half that rate for 20 s, each timed from its request to the push
    of its last follower."""
    audience = audiences.phones(run)
    burst = range(run.scaled(500, at_least=50))
    with run.tidings(audience.store) as tidings:
        with run.timed(tidings, "post-capacity") as timing:
            sent = load.concurrently(ordinary_poster(tidings, audience, "burst"), burst)
            tidings.wait_until_all_done(deliveries=len(burst) * TOPIC_SIZE)
        tidings.require_counts(sent, inbox=TOPIC_SIZE, push=TOPIC_SIZE)
        for number in burst:
            run.receiver.last_arrival(f"burst-{number}", audience.author(number)[1])
        capacity = len(burst) / timing.seconds

        with run.timed(tidings, "post-to-push"):
            [posts] = load.stream_during(
                lambda: time.sleep(run.scaled(20, at_least=4)),
                (ordinary_poster(tidings, audience, "steady"), capacity / 2),
            )
            tidings.wait_until_all_done(deliveries=len(posts) * TOPIC_SIZE)
        waits = waits_for_last_push(run, tidings, audience, "steady", posts)
    yield Figure("Capacity for 300-follower posts", capacity, "/s")
    yield Figure("Post to push at half of that, p50", percentile_ms(waits, 50), "ms", 500, 50)
    yield Figure("Post to push at half of that, p99", percentile_ms(waits, 99), "ms", 3000, 250)


def post_to_inbox(run: Run) -> Iterator[Figure]:
    """A post goes to 1M followers, and one follower's inbox is read again and again until it shows it, timed
    from the post's request while the pushes go out. The figure is the slowest of 20 posts, each watched at
    another place in the audience and then retracted."""
    audience = audiences.followers(run)
    watched = audience.users[:: -(audience.size // _LARGE_POSTS)][:_LARGE_POSTS]
    with run.tidings(audience.store) as tidings:
        # The first request of each kind compiles its queries, which a running server has long since done.
        tidings.wait_until_done(ordinary_poster(tidings, audience, "warm-up")(0))
        tidings.inbox(0)
        with run.timed(tidings, "post-to-inbox"):
            waits = [_wait_for_large_post(tidings, audience, follower) for follower in watched]
    yield Figure(f"A post to {audience.size:,} followers is in an inbox", 1000 * max(waits), "ms", 100, 20)


def ordinary_poster(tidings: Tidings, audience: Audience, tag: str) -> Callable[[int], str]:
    return lambda number: tidings.post(audience.author(number)[0], f"{tag}-{number}")


def waits_for_last_push(
    run: Run, tidings: Tidings, audience: Audience, tag: str, posts: list[Probe]
) -> list[float]:
    tidings.require_counts([post.notification for post in posts], inbox=TOPIC_SIZE, push=TOPIC_SIZE)
    return [
        run.receiver.last_arrival(f"{tag}-{post.number}", audience.author(post.number)[1]) - post.sent_at
        for post in posts
    ]


def _accept_p99(run: Run, tidings: Tidings, label: str, fan_out: Callable[[], object]) -> float:
    def send(number: int) -> str:
        return tidings.send(to_user(number % 1000, "inbox", "single"))

    with run.timed(tidings, label):
        [probes] = load.stream_during(fan_out, (send, _ACCEPTS_A_SECOND))
    tidings.wait_until_all_done()
    tidings.require_counts([probe.notification for probe in probes], inbox=1)
    return percentile_ms([probe.answered_at - probe.sent_at for probe in probes], 99)


def _wait_for_large_post(tidings: Tidings, audience: Audience, follower: int) -> float:
    def shown_to(user: int) -> bool:
        return any(item["id"] == sent for item in tidings.inbox(user)["items"])

    tag = f"large-{follower}"
    sent_at = time.monotonic()
    sent = tidings.post(STAR, tag)
    wait_until("a large post to reach an inbox", lambda: shown_to(follower), timeout=60, every=0.001)
    waited = time.monotonic() - sent_at

    others = audience.users[:: audience.size // 5]
    require(all(map(shown_to, others)), "A large post reached one inbox before it reached the others")
    tidings.api.request("DELETE", f"/v1/posts/{tag}")
    tidings.wait_until_all_done()
    return waited
