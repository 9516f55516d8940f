"""Writing to inboxes and reading them."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from bench import audiences, load, workload
from bench.checks import require_equal
from bench.figures import Figure, compared
from bench.peers import libraries, ntfy
from bench.run import Run, once
from bench.server import to_user, user_id
from bench.workload import PAGE_SIZE, TOPIC_SIZE, TOPICS_A_USER

_POSTS_A_TOPIC = 2


class Written(NamedTuple):
    rows: int
    seconds: float
    stored_bytes: int
    merging_seconds: float


def single_sends(run: Run) -> Iterator[Figure]:
    """64 wrk clients send for 10 s, each request to the inbox of one of 10,000 users; the clock stops when
    every send is done, and the inboxes must hold them all. ntfy publishes to 10,000 topics, with WAL and
    synchronous=FULL and without authentication."""
    users, seconds = run.scaled(10_000, at_least=100), _seconds_of_load(run)
    body = json.dumps(to_user("@", "inbox", "single"))
    requests = load.Requests("POST", "/v1/notifications", users, expect='"state"', body=body)
    with run.tidings() as tidings:
        audiences.import_users(tidings, users, lambda user: {})
        with run.timed(tidings, "sends") as timing:
            result = load.saturate(tidings.api, requests, seconds=seconds, core=run.cores.load)
            tidings.wait_until_all_done(deliveries=result.answered)
        result.require_stored(sum(tidings.unread(range(users))))
    peer = ntfy.publishes(run, users, seconds) if run.with_peers else None
    yield compared("Single inbox sends, 64 clients", result.answered / timing.seconds, "/s", peer, 4, 7)


def rows(run: Run) -> Iterator[Figure]:
    """With 4M rows in 200,000 inboxes, 64 clients send two posts to each of 2,668 topics of 300 random
    subscribers, timed until all are done. Django has as many rows on SQLite (WAL, FULL, one index, a 256 MB
    cache), and writes 500 posts, each one transaction with one `bulk_create`, without HTTP. Tidings puts
    off merging its buckets during a burst, so a second figure adds the CPU time that this then takes."""
    written = write_rows(run)
    users, posts = audiences.inboxes(run).users, run.scaled(500, at_least=50)
    peer = libraries.django(run, users, posts) if run.with_peers else None
    yield compared(
        "Inbox rows from 300-subscriber topics", written.rows / written.seconds, "/s", peer, 20, 65
    )
    with_merging = written.rows / (written.seconds + written.merging_seconds)
    yield compared("The same, with the merging that follows", with_merging, "/s", peer, None, None)


def pages(run: Run) -> Iterator[Figure]:
    """64 wrk clients read pages of 20 items for 10 s, spread over 200,000 inboxes that hold 4M rows, and
    every page is checked. ntfy is polled for 20 messages too, but holds only 500 topics, because it is slow
    to fill."""
    inboxes, seconds = audiences.inboxes(run), _seconds_of_load(run)
    path = f"/v1/users/{user_id('@')}/inbox?limit={PAGE_SIZE}"
    requests = load.Requests("GET", path, inboxes.users, expect=workload.TEXT, times=PAGE_SIZE)
    with run.tidings(inboxes.store) as tidings, run.timed(tidings, "inbox-read"):
        result = load.saturate(tidings.api, requests, seconds=seconds, core=run.cores.load)
    peer = ntfy.polls(run, run.scaled(500, at_least=100), seconds) if run.with_peers else None
    yield compared("Reading an inbox page", result.rate, "/s", peer, 2, 3)


@once
def write_rows(run: Run) -> Written:
    inboxes = audiences.inboxes(run)
    posts = inboxes.a_post_to_each_topic("later") * _POSTS_A_TOPIC
    row_count = len(posts) * TOPIC_SIZE
    with run.store(inboxes.store) as store:
        with run.tidings_on(store) as tidings:
            with run.timed(tidings, "inbox-rows") as timing:
                sent = load.concurrently(tidings.send, posts)
                tidings.wait_until_all_done(deliveries=row_count)
            merging = tidings.wait_until_at_rest()
            tidings.require_counts(sent, inbox=TOPIC_SIZE)
            unread = set(tidings.unread(range(0, inboxes.users, 97)))
            require_equal("Items in sampled inboxes", unread, {PAGE_SIZE + _POSTS_A_TOPIC * TOPICS_A_USER})
        return Written(row_count, timing.seconds, store.used_bytes() - inboxes.store.used_bytes(), merging)


def _seconds_of_load(run: Run) -> int:
    return run.scaled(10, at_least=3)
