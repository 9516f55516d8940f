"""Gathers what one transaction does to notifications, and writes it in a few statements.

Rows, jobs, counts and the backlog change together here, which is why the counts always add up.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from tidings import clock
from tidings.deliveries import notifications, store
from tidings.deliveries.models import Entry, Notification, State
from tidings.deliveries.status import PENDING, Channel, Status, derive
from tidings.inbox import news
from tidings.inbox import store as inbox
from tidings.pipeline import events
from tidings.pipeline.core import Core
from tidings.queue import outbox
from tidings.queue.lanes import Lane
from tidings.queue.outbox import Job, Kind
from tidings.storage.transaction import Tx, to_json

# Recipients in a send job at most, which is also one turn of a lane.
JOB_SIZE = 100


class Target(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One address that a send job has yet to settle."""

    user: int
    # 0 where the address is the user's own.
    device: int = 0
    # Whether the delivery has other devices or earlier attempts, so that its row must be read first.
    shared: bool = False
    tries: int = 0
    retries_spent: int = 0


_decode_targets = msgspec.json.Decoder(list[Target]).decode


def targets_of(job: Job) -> list[Target]:
    return _decode_targets(job.payload)


def set_targets(job: Job, targets: Sequence[Target]) -> None:
    job.size, job.payload = len(targets), to_json(targets)


class Ledger:
    def __init__(self, tx: Tx, core: Core) -> None:
        self.tx = tx
        self.core = core
        self.entries: dict[int, Entry] = {}
        self.notifications: dict[int, Notification] = {}
        self.arrivals: list[inbox.Arrival] = []
        self.new_jobs: list[Job] = []
        self._changed_jobs: dict[int, Job] = {}
        self._dropped_jobs: list[int] = []
        self._deliveries: list[store.Alike] = []
        self._happenings: list[tuple[int, events.Happening]] = []
        self._stored: list[Entry] = []
        self._new: list[tuple[Entry, Notification]] = []
        self._backlog: Counter[tuple[int, int, int]] = Counter()

    def open(self, ids: Iterable[int], *, contents: bool = True) -> None:
        if wanted := sorted(set(ids) - self.entries.keys()):
            for entry in notifications.lock(self.tx, wanted):
                self.entries[entry.id] = entry
                self._stored.append(entry)
                self._weigh(entry, -1)
            if contents:
                self.notifications |= self.core.library.load(self.tx, wanted)

    def add(self, entry: Entry, notification: Notification) -> None:
        self.entries[entry.id], self.notifications[entry.id] = entry, notification
        self._new.append((entry, notification))

    def add_deliveries(
        self,
        entry: Entry,
        channel: int,
        users: list[int],
        status: Status,
        reason: str | None,
        waiting: int = 0,
    ) -> None:
        if users:
            self._deliveries.append(store.Alike(entry.id, channel, status, waiting, reason, users))
            entry.count(channel, status, len(users))
            self.announce(entry, channel, users, status, reason)

    def restate(self, delivery: store.Delivery) -> None:
        """Brings a delivery's status, and the counts, in line with its attempts."""
        entry, before = self.entries[delivery.notification], delivery.status
        delivery.status, delivery.reason = derive(delivery.attempts or [], delivery.waiting)
        if delivery.status is not Status.delayed:
            delivery.due_at = None
        if delivery.status is not before:
            entry.count(delivery.channel, before, -1)
            entry.count(delivery.channel, delivery.status, +1)
            self.announce(entry, delivery.channel, [delivery.user], delivery.status, delivery.reason)

    def announce(
        self, entry: Entry, channel: int, users: list[int], status: Status, reason: str | None
    ) -> None:
        if entry.app in self.core.hooks and status not in PENDING:
            data = {"notification": str(entry.id), "channel": Channel(channel).name, "reason": reason}
            self.tell(entry.app, events.Happening(f"delivery.{status.name}", self.tx.now, users, data))

    def tell(self, app: int, happening: events.Happening) -> None:
        self._happenings.append((app, happening))

    def add_job(
        self, entry: Entry, kind: Kind, provider: str, channel: int, size: int, expires_at: int = clock.NEVER
    ) -> Job:
        lane = Lane(entry.app, entry.priority, entry.lane_task, provider)
        job = Job(0, lane.key, entry.id, kind, channel, size, self.tx.now, expires_at)
        job.held = int(entry.state is State.paused)
        self.new_jobs.append(job)
        return job

    def add_sends(self, like: Job, targets: Sequence[Target], due_at: int, lane: str | None = None) -> None:
        """New send jobs with the deadline and the hold of `like`."""
        for start in range(0, len(targets), JOB_SIZE):
            job = msgspec.structs.replace(like, id=0, due_at=due_at, token=None, strikes=0)
            job.lane = lane or like.lane
            set_targets(job, targets[start : start + JOB_SIZE])
            self.new_jobs.append(job)

    def save_job(self, job: Job) -> None:
        if job.id:
            self._changed_jobs[job.id] = job

    def drop_job(self, job: Job) -> None:
        if job.id:
            self._changed_jobs.pop(job.id, None)
            self._dropped_jobs.append(job.id)
        else:
            self.new_jobs = [other for other in self.new_jobs if other is not job]

    def write_deliveries(self) -> None:
        store.insert(self.tx, self._deliveries)
        self._deliveries = []

    def write_arrivals(self) -> None:
        if self.arrivals:
            self.tx.after_commit(
                self.core.pubsub.publish, news.ARRIVED, inbox.deliver(self.tx, self.arrivals)
            )
            self.arrivals = []

    def commit(self) -> None:
        tx = self.tx
        self.write_deliveries()
        self.write_arrivals()
        jobs = [*self.new_jobs, *self._changed_jobs.values()]
        outbox.delete(tx, self._dropped_jobs)
        outbox.save(tx, jobs)
        events.emit(tx, self.core, self._happenings)

        busy = {job.notification for job in jobs}
        busy |= outbox.having_jobs(tx, [entry.id for entry in self._stored if entry.id not in busy])
        spent = []
        for entry in self.entries.values():
            if entry.id in busy:
                self._weigh(entry, +1)
            elif entry.finished_at is None:
                entry.finished_at = tx.now
                entry.state = State.cancelled if entry.state is State.cancelled else State.done
                if entry.progress.critical:
                    spent.append(entry.id)
        for entry in self._stored:
            if entry.state is State.sending:
                entry.note_work(tx.now)
        notifications.insert(tx, self._new)
        notifications.update(tx, self._stored)
        notifications.adjust_backlogs(tx, self._backlog)
        if spent:
            self.core.library.erase_words(tx, spent)

        due: dict[str, int] = {}
        for job in jobs:
            if not job.held:
                due[job.lane] = min(job.due_at, due.get(job.lane, job.due_at))
        if due:
            tx.after_commit(self.core.relay.notice, {Lane.parse(key): at for key, at in due.items()})

    def _weigh(self, entry: Entry, sign: int) -> None:
        for channel, pending in entry.pending().items():
            self._backlog[entry.app, entry.priority, channel] += sign * pending
