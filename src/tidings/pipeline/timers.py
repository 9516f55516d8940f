"""What limits and digests do when their time has come, and what a change to a user does to all that waits."""

import msgspec

from tidings.deliveries.status import Channel
from tidings.pipeline import digests, gathering, limiting, parking, quiet
from tidings.pipeline.core import Core
from tidings.pipeline.ledger import Ledger
from tidings.pipeline.record import Settlement, settle
from tidings.queue import waiting
from tidings.queue.lanes import Lane
from tidings.queue.outbox import Job
from tidings.storage.transaction import Tx

# Users that one transaction wakes. The other jobs stay due.
_AT_ONCE = 200


def wake(ledger: Ledger, jobs: list[Job]) -> None:
    due: dict[tuple[int, str], int] = {}
    for job in jobs:
        if len(due) < _AT_ONCE:
            calls = msgspec.json.decode(job.payload, type=list[tuple[int, str]])
            due |= dict.fromkeys(calls, Lane.parse(job.lane).app)
            ledger.drop_job(job)
    if limited := {user: app for (user, line), app in due.items() if not line}:
        limiting.wake(ledger, limited)
    if ended := {call: app for call, app in due.items() if call[1]}:
        digests.end(ledger, ended)


def reschedule(core: Core, tx: Tx, users: list[int]) -> None:
    """Their quiet hours or their timezone have changed."""
    if not (places := waiting.of_users(tx, users)):
        return
    ledger, settlements = Ledger(tx, core), []
    if resting := parking.take_out(ledger, [place for place in places if place.line == waiting.QUIET]):
        settlements += quiet.hold_afresh(ledger, resting)
    gathered = [place for place in places if place.line.startswith(gathering.LINE) and place.rank > tx.now]
    loaded = core.library.load(tx, [place.notification for place in gathered])
    by_the_clock = [p for p in gathered if (digest := loaded[p.notification].plan.digest) and digest.at]
    for job, targets in parking.take_out(ledger, by_the_clock):
        if job.expires_at <= tx.now:
            settlements.append(Settlement.lapsed(job, targets))
        else:
            settlements += gathering.gather(
                ledger, ledger.entries[job.notification], Channel(job.channel), targets
            )
    settle(ledger, settlements)
    ledger.commit()
