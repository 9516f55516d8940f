"""Adds deliveries to their users' open digests. `digests` sends those when their windows end."""

from collections import defaultdict
from functools import cache

from tidings.audience import local_time, users
from tidings.deliveries.models import Entry, Gathering, State
from tidings.deliveries.status import Channel, Result
from tidings.pipeline.ledger import Ledger, Target, Wait, lock_users
from tidings.pipeline.record import Settlement
from tidings.queue import waiting
from tidings.queue.lanes import EXPANSION, Lane
from tidings.queue.outbox import Job, Kind

LINE = "digest "


def gather(
    ledger: Ledger, entry: Entry, channel: Channel, targets: list[Target], not_before: int = 0
) -> list[Settlement]:
    """A target stands for its whole delivery here, so that it cannot fall into two digests by two devices."""
    plan = ledger.notifications[entry.id].plan
    assert plan.digest
    line = LINE + plan.digest.key
    ends = _ends(ledger, entry.app, plan.digest, [target.user for target in targets], not_before)
    by_end: dict[int, list[Target]] = defaultdict(list)
    for target in targets:
        by_end[ends[target.user]].append(target)

    lane = Lane(entry.app, entry.priority, entry.lane_task, EXPANSION)
    settlements = []
    for end, alike in by_end.items():
        # No provider serves this lane. The job is due only when it has expired.
        job = Job(0, lane.key, entry.id, Kind.SEND, channel, 0, 0, end + plan.ttl)
        job.held = int(entry.state is State.paused)
        ledger.park(job, [(target, Wait(line, end)) for target in alike], job.expires_at)
        settlements.append(Settlement(job, alike, Result.held, "digest", end))
    return settlements


def _ends(ledger: Ledger, app: int, digest: Gathering, some: list[int], not_before: int) -> dict[int, int]:
    """When each user's digest ends. It opens one for those who have none."""
    tx, line, known = ledger.tx, LINE + digest.key, ledger.digest_ends
    lock_users(tx, some)
    ledger.write_unparked()
    unknown = [(user, line) for user in some if (user, line) not in known]
    known |= zip(unknown, waiting.last_ranks(tx, unknown), strict=True)
    if digest.at is None:
        fresh = max(tx.now + (digest.window or 0), not_before)
        ends = {user: known[user, line] if known[user, line] > tx.now else fresh for user in some}
    else:
        weekday, at = local_time.recurring(digest.at)
        end_in = cache(lambda timezone: local_time.next_time(weekday, at, timezone, tx.now))
        people = users.by_number(tx, some)
        ends = {user: end_in(people[user].field("timezone") if user in people else None) for user in some}
    for user, end in ends.items():
        if end != known[user, line]:
            known[user, line] = end
            ledger.wake(app, user, line, end)
    return ends
