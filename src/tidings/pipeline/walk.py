"""Moves a large send on by one page. The cursor commits with the page, so it is also the checkpoint.

A campaign goes by shards: runs of `shard_size` recipients in the order of their numbers, each with a
`ttl` that starts at its turn.
"""

from tidings.deliveries.status import Channel
from tidings.pipeline import merge, roster
from tidings.pipeline.expand import Page, expand, is_only_counted
from tidings.pipeline.ledger import JOB_SIZE, Ledger
from tidings.pipeline.start import is_to_be_published
from tidings.queue import outbox
from tidings.queue.outbox import Job

_COUNTING_PAGE = 10_000


def walk(ledger: Ledger, jobs: list[tuple[Job, int]]) -> list[int]:
    """Takes each job with the recipients wanted of it, and returns how many each went through."""
    fanout = ledger.core.settings.fanout
    steps: dict[tuple[int, int], tuple[Job, Page, int]] = {}
    for job, wanted in jobs:
        entry, channel = ledger.entries[job.notification], Channel(job.channel)
        progress = entry.progress
        if (entry.id, channel) in steps:
            continue  # Another provider's job for the same cursor.
        if channel not in progress.cursors or (
            is_to_be_published(entry, channel) and merge.publish(ledger, entry, at_start=False)
        ):
            _finish(ledger, job)
            continue
        cursor = progress.cursors[channel]
        size = max(wanted, JOB_SIZE)
        if is_only_counted(entry, channel):
            size = _COUNTING_PAGE
        elif progress.audience > fanout.campaign_above:
            size = max(min(size, fanout.shard_size - cursor.in_shard), 1)
        after = roster.FIRST if cursor.after is None else cursor.after
        piece = roster.Slice(
            ledger.notifications[entry.id].plan, progress.topics, progress.position or 0, after
        )
        steps[entry.id, channel] = job, Page(entry, [channel], piece, job.expires_at), size

    roster.limit(ledger.tx, [(page.slice, size) for _, page, size in steps.values()])
    rosters = expand(ledger, [page for _, page, _ in steps.values()])
    covered = {}
    for (job, page, _), found in zip(steps.values(), rosters, strict=True):
        covered[job.id] = len(found.users)
        if page.slice.last == roster.LAST:
            _finish(ledger, job)
        else:
            _advance(ledger, job, page, found)
    return [covered.get(job.id, 0) for job, _ in jobs]


def _advance(ledger: Ledger, job: Job, page: Page, found: roster.Roster) -> None:
    tx, fanout, progress = ledger.tx, ledger.core.settings.fanout, page.entry.progress
    cursor = progress.cursors[job.channel]
    cursor.after, cursor.due_at = page.slice.last, None
    cursor.remaining = max(cursor.remaining - found.mentions, 0)
    if progress.audience > fanout.campaign_above and job.channel != Channel.inbox:
        cursor.in_shard += len(found.users)
        if cursor.in_shard >= fanout.shard_size:
            cursor.in_shard, job.expires_at = 0, _next_deadline(page, tx.now)
            outbox.renew_walks(tx, job.notification, job.channel, job.expires_at)
    job.size, job.due_at, job.strikes = cursor.remaining, tx.now, 0
    ledger.save_job(job)


def _next_deadline(page: Page, now: int) -> int:
    """A shard's turn comes when the last one is through or has expired, so downtime counts against both."""
    plan = page.slice.plan
    if plan.post and page.deadline <= now:
        return page.deadline  # The rest of a post would be later still.
    return min(now, page.deadline) + plan.ttl


def _finish(ledger: Ledger, job: Job) -> None:
    ledger.entries[job.notification].progress.cursors.pop(job.channel, None)
    outbox.end_walks(ledger.tx, job.notification, job.channel)
