"""`collapse_key`: a notification replaces what a user has unsent or unread under the same key.

The one accepted later wins, even over one that is scheduled for later still. Expansion notes it as their
latest, and `decide` lets no other go. What would sit long before its next decision is ended at once.
"""

from collections import defaultdict

import msgspec

from tidings.deliveries import collapses
from tidings.deliveries.models import Entry
from tidings.deliveries.status import Channel, Result, Status, succeeded_by
from tidings.inbox import news
from tidings.inbox import store as inbox
from tidings.pipeline import parking
from tidings.pipeline.ledger import Ledger, lock_users
from tidings.pipeline.record import Settlement, settle
from tidings.queue import waiting
from tidings.queue.lanes import EXPANSION
from tidings.queue.outbox import Job, Kind
from tidings.storage.transaction import to_json


def take_over(ledger: Ledger, entry: Entry, channel: Channel, some: list[int]) -> dict[int, str]:
    """Makes it these users' latest. Returns the reason for those whom a later one has reached first."""
    tx, plan = ledger.tx, ledger.notifications[entry.id].plan
    if not plan.collapse_key or plan.addresses or not some:
        return {}
    own = entry.id
    lock_users(tx, some)
    latest = collapses.latest(tx, plan.collapse_key, channel, some)
    beaten = {user: succeeded_by("replaced", other) for user, other in latest.items() if other > own}
    collapses.save(tx, plan.collapse_key, channel, [user for user in some if user not in beaten], own)
    earlier = [(user, other, int(channel)) for user, other in latest.items() if other < own]
    if channel is Channel.inbox:
        _replace_unread(ledger, entry, earlier)
    elif places := waiting.of_deliveries(tx, earlier):
        # In a transaction of its own, since this one may have those very jobs in hand.
        job = ledger.add_job(entry, Kind.REPLACE, EXPANSION, channel, len(places))
        job.payload = to_json(sorted({place.key[:3] for place in places}))
    return beaten


def end_waiting(ledger: Ledger, job: Job) -> None:
    earlier = msgspec.json.decode(job.payload, type=list[tuple[int, int, int]])
    lock_users(ledger.tx, [user for user, _, _ in earlier])
    taken = parking.take_out(ledger, waiting.of_deliveries(ledger.tx, earlier))
    reason = succeeded_by("replaced", job.notification)
    settle(ledger, [Settlement(old, targets, Result.suppressed, reason) for old, targets in taken])
    ledger.drop_job(job)


def _replace_unread(ledger: Ledger, entry: Entry, earlier: list[tuple[int, int, int]]) -> None:
    by_notification = defaultdict(list)
    for user, notification, _ in earlier:
        by_notification[notification].append(user)
    if not by_notification.keys().isdisjoint(arrival.notification for arrival in ledger.arrivals):
        ledger.write_arrivals()
    ledger.open(by_notification, contents=False)
    for notification, some in by_notification.items():
        if (old := ledger.entries.get(notification)) and (
            unread := inbox.replace(ledger.tx, notification, some)
        ):
            ledger.tx.after_commit(ledger.core.pubsub.publish, news.REPLACED, (notification, unread))
            if not old.trimmed:
                old.count(Channel.inbox, Status.delivered, -len(unread))
                ledger.add_deliveries(
                    old, Channel.inbox, unread, Status.suppressed, succeeded_by("replaced", entry.id)
                )
