"""Quiet hours: holds deliveries until they end, and lets them go at a steady pace."""

from collections import defaultdict
from functools import cache

import msgspec

from tidings import clock
from tidings.audience import local_time, preferences
from tidings.deliveries.status import Result
from tidings.pipeline.ledger import JOB_SIZE, Ledger, Target, Wait, lock_users
from tidings.pipeline.record import Settlement
from tidings.queue import waiting
from tidings.queue.outbox import Job
from tidings.storage.transaction import Tx

_WAIT = Wait(waiting.QUIET, 0)


def ends(hours: dict[int, str], now: int) -> dict[int, int]:
    """Takes users' hours as they are stored. Returns when they end, for those who are within them."""

    @cache
    def end_of(text: str) -> int | None:
        start, end, timezone = text.split(" ")
        return local_time.quiet_until(start, end, timezone, now)

    return {user: end for user, text in hours.items() if (end := end_of(text))}


def current_ends(tx: Tx, users: list[int]) -> dict[int, int]:
    """As `ends`, for hours that no other process can change before the commit."""
    lock_users(tx, users)
    return ends({user: hours for user, _, hours in preferences.stored(tx, users) if hours}, tx.now)


def hold(ledger: Ledger, resting: list[tuple[Job, Target, int]]) -> list[Settlement]:
    """Takes each target with the time until which it waits."""
    alike: dict[tuple[int, str, int, int, int], tuple[Job, list[Target]]] = {}
    for job, target, until in resting:
        # Its `ttl` starts once it is sendable. One that has been so already keeps the deadline that it has.
        keeps = target.tries or target.limited or job.expires_at <= ledger.tx.now
        deadline = job.expires_at if keeps else clock.NEVER
        alike.setdefault((until, job.lane, job.notification, job.channel, deadline), (job, []))[1].append(
            target
        )

    now, counts = ledger.tx.now, defaultdict[tuple[int, str], int](int)
    for (until, lane, *_), (_, targets) in alike.items():
        counts[until, lane] += len(targets)
    booked = waiting.book_releases(ledger.tx, counts)
    rate = ledger.core.settings.limits.release_rate
    step = max(min(JOB_SIZE, round(rate / 10)), 1)
    settlements = []
    for (until, lane, notification, _, deadline), (job, targets) in alike.items():
        for start in range(0, len(targets), step):
            some = targets[start : start + step]
            due_at = until + (round(booked[until, lane] / rate * clock.SECOND) if until > now else 0)
            booked[until, lane] += len(some)
            expires_at = (
                due_at + ledger.notifications[notification].plan.ttl if deadline == clock.NEVER else deadline
            )
            ledger.park(
                msgspec.structs.replace(job, expires_at=expires_at), [(t, _WAIT) for t in some], due_at
            )
        settlements.append(Settlement(job, targets, Result.held, "quiet_hours", until))
    return settlements


def hold_afresh(ledger: Ledger, taken: list[tuple[Job, list[Target]]]) -> list[Settlement]:
    """For targets that waited, and whose users' hours have changed. Whoever is awake is due at once."""
    now = ledger.tx.now
    until = current_ends(ledger.tx, [target.user for _, targets in taken for target in targets])
    return hold(ledger, [(job, t, until.get(t.user, now)) for job, targets in taken for t in targets])
