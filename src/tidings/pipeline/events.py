"""Events for an app's hooks. They enter the outbox in the transaction that causes them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from tidings import clock
from tidings.apps.hooks import Hook
from tidings.pipeline.core import Core
from tidings.queue import outbox
from tidings.queue.lanes import EVENTS, Lane, Priority
from tidings.queue.outbox import Job, Kind
from tidings.storage.transaction import Tx, to_json

BATCH_SIZE = 500
_KEPT = 3 * clock.DAY


class Happening(msgspec.Struct, array_like=True, gc=False):
    """One event for each of `users`, all alike."""

    type: str
    at: int
    users: list[int]
    data: dict[str, Any]


class Batch(msgspec.Struct):
    happenings: list[Happening]
    # Once it has been tried its contents are fixed, so that a repeat has the same ids.
    tries: int = 0


def lane_of(hook: Hook) -> Lane:
    return Lane(hook.app, Priority.normal, f"hook:{hook.id}", EVENTS)


def emit(tx: Tx, core: Core, happenings: Iterable[tuple[int, Happening]]) -> None:
    """Takes each with its app."""
    by_lane: dict[Lane, list[Happening]] = defaultdict(list)
    for app, happening in happenings:
        for hook in core.hooks.get(app, ()):
            if hook.wants(happening.type):
                by_lane[lane_of(hook)].append(happening)
    if by_lane:
        outbox.save(tx, [job for lane, some in by_lane.items() for job in _jobs(lane, some, tx.now)])
        tx.after_commit(core.relay.notice, dict.fromkeys(by_lane, tx.now))


def _jobs(lane: Lane, happenings: list[Happening], now: int) -> list[Job]:
    batches: list[list[Happening]] = []
    room = 0
    for happening in happenings:
        users = happening.users
        while users:
            if not room:
                batches.append([])
                room = BATCH_SIZE
            batches[-1].append(msgspec.structs.replace(happening, users=users[:room]))
            users, room = users[room:], max(room - len(users), 0)
    return [
        Job(
            0,
            lane.key,
            0,
            Kind.EVENTS,
            0,
            sum(len(h.users) for h in batch),
            now,
            now + _KEPT,
            payload=to_json(Batch(batch)),
        )
        for batch in batches
    ]
