"""Stores results: attempts, statuses, counts, retries and what is left of each job, in one transaction."""

from collections import defaultdict
from typing import NamedTuple

import msgspec

from tidings import clock
from tidings.audience import devices, suppressions
from tidings.deliveries import status, store
from tidings.deliveries.models import time_of
from tidings.deliveries.status import Attempt, Channel, Result, Status
from tidings.deliveries.store import Delivery
from tidings.pipeline.core import Core
from tidings.pipeline.ledger import Ledger, Target, set_targets
from tidings.providers.contract import Outcome, Verdict
from tidings.queue import outbox
from tidings.queue.lanes import Lane
from tidings.queue.outbox import Job
from tidings.storage.transaction import Tx

_RESULTS = {
    Verdict.RETRY: Result.failed,
    Verdict.THROTTLED: Result.throttled,
    Verdict.UNREACHABLE: Result.unreachable,
    Verdict.MISCONFIGURED: Result.unreachable,
    Verdict.REJECTED: Result.rejected,
    Verdict.SUSPECT: Result.rejected,
    Verdict.GONE: Result.gone,
}
_LONGEST_REASON = 200


class Settlement(NamedTuple):
    """Targets of one job whose tries ended alike."""

    job: Job
    targets: list[Target]
    result: Result
    reason: str = ""
    # When they are tried again, if they are.
    again_at: int | None = None


class Report(msgspec.Struct, gc=False):
    """What a worker has to say about a job that it holds."""

    job: int
    token: int
    claimed_at: int
    # The job's place in its lane before it was claimed.
    due_at: int
    accepted: list[Target] = []
    # With the address that was tried.
    failed: list[tuple[Target, Outcome, str]] = []
    # Not tried, by the origin that held them up, if one did.
    returned: dict[str, list[Target]] = {}
    # Still in the worker's hands.
    kept: list[Target] = []


def record(tx: Tx, core: Core, reports: list[Report], token: int) -> set[int]:
    """Returns the jobs that were still the worker's. Those that go on now carry `token`.

    The token changes so that a report cannot count twice, even when it is unknown whether it committed.
    """
    jobs = {job.id: job for job in outbox.load(tx, [report.job for report in reports])}
    valid = [(jobs[r.job], r) for r in reports if r.job in jobs and jobs[r.job].token == r.token]
    ledger = Ledger(tx, core)
    ledger.open((job.notification for job, _ in valid), contents=False)

    settlements = []
    for job, report in valid:
        settlements.append(Settlement(job, report.accepted, Result.accepted))
        if report.failed:
            settlements += _failures(ledger, job, report)
        for origin, targets in report.returned.items():
            lane = Lane.parse(job.lane)._replace(origin=origin).key if origin else job.lane
            ledger.add_sends(job, targets, report.due_at, lane)
        if report.kept:
            set_targets(job, report.kept)
            job.token, job.due_at = token, tx.now + outbox.LEASE
            ledger.save_job(job)
        else:
            ledger.drop_job(job)
    _retire_addresses(ledger, valid)
    settle(ledger, settlements)
    ledger.commit()
    # One that carries `token` already was recorded by a commit whose answer was lost.
    return {job.id for job, _ in valid} | {job.id for job in jobs.values() if job.token == token}


def settle(ledger: Ledger, settlements: list[Settlement]) -> None:
    """Adds an attempt for each target, and derives its delivery's status from all that it has."""
    tx = ledger.tx
    ledger.write_deliveries()
    shared = {(s.job.notification, s.job.channel, t.user) for s in settlements for t in s.targets if t.shared}
    stored = store.load(tx, shared)
    changed: list[Delivery] = list(stored.values())
    for job, targets, result, reason, again_at in settlements:
        if not targets:
            continue
        entry, channel, provider = (
            ledger.entries[job.notification],
            Channel(job.channel),
            Lane.parse(job.lane).provider,
        )
        after, again, reason = tx.now - time_of(entry.id), again_at is not None, reason[:_LONGEST_REASON]

        # A target that is not shared has a row just as expansion wrote it, and they all end up alike.
        state, why = status.derive([Attempt(0, provider, after, result, reason, again)], again)
        alone = [
            Delivery(
                entry.id, t.user, channel, state, int(again), again_at, why,
                [Attempt(t.device, provider, after, result, reason, again)],
            )
            for t in targets
            if not t.shared
        ]  # fmt: skip
        changed += alone
        entry.count(channel, Status.queued, -len(alone))
        entry.count(channel, state, len(alone))
        if len(alone) == len(targets):
            continue

        for target in targets:
            if target.shared and (delivery := stored.get((entry.id, channel, target.user))):
                entry.count(channel, delivery.status, -1)
                attempt = Attempt(target.device, provider, after, result, reason, again)
                delivery.attempts = status.extended(delivery.attempts or [], attempt)
                delivery.waiting -= not again
                delivery.status, delivery.reason = status.derive(delivery.attempts, delivery.waiting)
                delivery.due_at = (again_at or delivery.due_at) if delivery.status is Status.delayed else None
                entry.count(channel, delivery.status, +1)
    store.update(tx, changed)


def _failures(ledger: Ledger, job: Job, report: Report) -> list[Settlement]:
    """Ends what cannot be tried again, and schedules the rest. Those that failed alike wait together."""
    policy = ledger.core.settings.retry
    alike: dict[tuple[Outcome, int, int], list[Target]] = defaultdict(list)
    for target, outcome, _ in report.failed:
        alike[outcome, target.tries + 1, target.retries_spent + (outcome.verdict is Verdict.RETRY)].append(
            target
        )

    settlements = []
    for (outcome, tries, spent), targets in alike.items():
        result, again_at = _RESULTS[outcome.verdict], None
        out_of_retries = policy.max_retries is not None and spent > policy.max_retries
        if result not in (Result.rejected, Result.gone) and not out_of_retries:
            delay = status.backoff(tries, policy.base_delay, outcome.retry_after)
            again_at = min(ledger.tx.now + round(delay * clock.SECOND), ledger.tx.now + 366 * clock.DAY)
            ledger.add_sends(job, [Target(t.user, t.device, True, tries, spent) for t in targets], again_at)
        settlements.append(Settlement(job, targets, result, outcome.reason, again_at))
    return settlements


def _retire_addresses(ledger: Ledger, reports: list[tuple[Job, Report]]) -> None:
    dead_devices = []
    bounces = []
    for job, report in reports:
        for target, outcome, address in report.failed:
            if outcome.verdict is not Verdict.GONE:
                continue
            if target.device:
                proven_at = round(outcome.gone_at * clock.SECOND) if outcome.gone_at else report.claimed_at
                dead_devices.append((target.user, target.device, outcome.reason, proven_at))
            else:
                app, key = ledger.entries[job.notification].app, ledger.core.signer.address_key(address)
                bounces.append(suppressions.Suppression(app, key, suppressions.EVERYTHING, "hard_bounce"))
    devices.disable(ledger.tx, dead_devices)
    suppressions.add(ledger.tx, bounces)
