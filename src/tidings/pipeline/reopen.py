"""An explicit retry: queues deliveries that had ended again, a page at a time."""

import msgspec

from tidings.deliveries import store
from tidings.deliveries.models import Entry, State
from tidings.deliveries.status import Channel, Result, Status
from tidings.pipeline import roster
from tidings.pipeline.expand import AddressBook, queue_sends
from tidings.pipeline.ledger import Ledger
from tidings.queue.lanes import EXPANSION
from tidings.queue.outbox import Job, Kind
from tidings.storage.transaction import to_json

_PAGE = 1000
_MOST_SCANNED = 20_000


class _Checkpoint(msgspec.Struct):
    statuses: list[Status]
    after: int = roster.FIRST


def add_job(ledger: Ledger, entry: Entry, channel: Channel, statuses: list[Status], size: int) -> None:
    ledger.add_job(entry, Kind.REOPEN, EXPANSION, channel, size).payload = to_json(_Checkpoint(statuses))


def reopen(ledger: Ledger, job: Job) -> None:
    tx, entry, channel = ledger.tx, ledger.entries[job.notification], Channel(job.channel)
    if entry.state is State.cancelled:
        ledger.drop_job(job)
        return
    checkpoint = msgspec.json.decode(job.payload, type=_Checkpoint)
    last = store.page_end(tx, entry.id, channel, (checkpoint.after, roster.LAST), _MOST_SCANNED)
    ended = store.page(tx, entry.id, channel, checkpoint.statuses, (checkpoint.after, last), _PAGE)

    requeue(ledger, entry, channel, ended)

    checkpoint.after = ended[-1].user if len(ended) == _PAGE else last
    if checkpoint.after == roster.LAST:
        ledger.drop_job(job)
    else:
        job.payload, job.size, job.due_at = to_json(checkpoint), max(job.size - len(ended), 1), tx.now
        ledger.save_job(job)


def requeue(
    ledger: Ledger, entry: Entry, channel: Channel, deliveries: list[store.Delivery]
) -> dict[int, str]:
    """No device took them, so all that their users have now are tried. Returns why not, for the rest."""
    plan, some = ledger.notifications[entry.id].plan, [delivery.user for delivery in deliveries]
    reach = AddressBook(ledger, [(channel, some)]).reach(entry.app, plan, channel, some)
    queued = [delivery for delivery in deliveries if delivery.user in reach.targets]
    for delivery in queued:
        entry.count(channel, delivery.status, -1)
        delivery.status, delivery.waiting = Status.queued, reach.targets[delivery.user]
        delivery.reason = delivery.due_at = None
        delivery.attempts = [a for a in delivery.attempts or () if a.result is not Result.held] or None
    entry.count(channel, Status.queued, len(queued))
    store.update(ledger.tx, queued)
    for targets in reach.by_provider.values():
        for target in targets:
            target.shared = True
    queue_sends(ledger, entry, channel, reach.by_provider, ledger.tx.now + plan.ttl)
    return reach.obstacles
