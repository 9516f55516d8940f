"""Ends digests. One transaction settles the members and stores the notification that holds them, so a crash
can neither lose an item nor count it twice."""

from collections import defaultdict
from itertools import accumulate

from msgspec.structs import replace

from tidings import clock
from tidings.audience.categories import Policies
from tidings.deliveries import store
from tidings.deliveries.models import Entry, Notification, Progress, State, first_id_at
from tidings.deliveries.status import Channel, Result, succeeded_by
from tidings.pipeline import gathering, parking, summaries
from tidings.pipeline.decide import Case, decide_members
from tidings.pipeline.ledger import Ledger, Target, lock_users
from tidings.pipeline.record import Settlement, settle
from tidings.pipeline.reopen import requeue
from tidings.pipeline.start import start
from tidings.queue import waiting
from tidings.queue.outbox import Job
from tidings.queue.waiting import Place

# Deliveries in one digest at most. Any more make another.
MOST_MEMBERS = 5000
# One transaction ends many digests of up to this size, and one that is larger.
_FEW = 20
# How long a paused member waits at least, before it is looked at again.
_PAUSED_FOR = 10 * clock.SECOND
# More would make its unsubscribe link too long for a header.
_TOPICS_IN_A_LINK = 30
_CATEGORY_BYTES_IN_A_LINK = 300

# The job in which a member waited, and its target, by notification.
_Members = dict[int, tuple[Job, Target]]


def end(ledger: Ledger, apps: dict[tuple[int, str], int]) -> None:
    """Takes each (user, line) whose timer is due, with its app."""
    lock_users(ledger.tx, [user for user, _ in apps])
    places = _due(ledger, apps)
    line_of = {place.key: place.line for place in places}
    settlements: list[Settlement] = []
    cases = []
    for job, targets in parking.take_out(ledger, places):
        entry, channel = ledger.entries[job.notification], Channel(job.channel)
        if job.expires_at <= ledger.tx.now:
            settlements.append(Settlement.lapsed(job, targets))
        elif job.held:
            settlements += gathering.gather(ledger, entry, channel, targets, ledger.tx.now + _PAUSED_FOR)
        else:
            cases.append((job, Case(entry, ledger.notifications[entry.id], channel, targets)))
    decide_members(ledger.tx, ledger.core, [case for _, case in cases])

    gathered: dict[tuple[int, str, Channel], _Members] = defaultdict(dict)
    for job, case in cases:
        settlements += [Settlement(job, [t], Result.suppressed, reason) for t, reason in case.refused]
        for target in case.targets:
            line = line_of[target.user, job.notification, job.channel, target.device]
            gathered[target.user, line, case.channel][job.notification] = job, target
    settle(ledger, settlements + _send(ledger, gathered))


def _due(ledger: Ledger, apps: dict[tuple[int, str], int]) -> list[Place]:
    tx, lines = ledger.tx, list(apps)
    places: list[Place] = []
    large = []
    for line, head in zip(lines, waiting.heads(tx, lines, tx.now, _FEW + 1), strict=True):
        if len(head) > _FEW:
            large.append(line)
        else:
            places += head
    if large:
        (head,) = waiting.heads(tx, large[:1], tx.now, MOST_MEMBERS)
        places += head
        for line in large[len(head) < MOST_MEMBERS :]:
            ledger.wake(apps[line], *line, tx.now)
    return places


def _send(ledger: Ledger, gathered: dict[tuple[int, str, Channel], _Members]) -> list[Settlement]:
    """The channels on which a user has the same members share one notification."""
    digests: dict[tuple[int, tuple[int, ...]], dict[Channel, _Members]] = defaultdict(dict)
    alone: dict[tuple[int, Channel], list[int]] = defaultdict(list)
    for (user, _, channel), members in gathered.items():
        ids = tuple(sorted(members))
        digest = ledger.notifications[ids[0]].plan.digest
        if len(ids) == 1 and not (digest and digest.template):
            alone[ids[0], channel].append(user)
        else:
            digests[user, ids][channel] = members
    settlements = _send_as_they_are(ledger, alone, gathered)
    if not digests:
        return settlements

    tx, entries = ledger.tx, []
    held = {number for _, ids in digests for number in ids}
    policies = Policies(tx, {(ledger.entries[n].app, ledger.notifications[n].content.category) for n in held})
    first = tx.take("notification", len(digests), at_least=first_id_at(tx.now))
    for number, ((user, ids), by_channel) in enumerate(digests.items(), first):
        entries.append(_add(ledger, number, user, ids, tuple(sorted(by_channel)), policies))
        reason = succeeded_by("digested", number)
        settlements += [
            Settlement(job, [target], Result.suppressed, reason)
            for waited in by_channel.values()
            for job, target in waited.values()
        ]
    start(ledger, entries)
    return settlements


def _send_as_they_are(
    ledger: Ledger,
    alone: dict[tuple[int, Channel], list[int]],
    gathered: dict[tuple[int, str, Channel], _Members],
) -> list[Settlement]:
    """A digest of one would only repeat it."""
    stored = store.load(
        ledger.tx, [(n, channel, user) for (n, channel), some in alone.items() for user in some]
    )
    waited = {
        (n, channel, user): m for (user, _, channel), members in gathered.items() for n, m in members.items()
    }
    settlements = []
    for (number, channel), some in alone.items():
        deliveries = [stored[key] for user in some if (key := (number, channel, user)) in stored]
        for user, reason in requeue(ledger, ledger.entries[number], channel, deliveries).items():
            job, target = waited[number, channel, user]
            settlements.append(Settlement(job, [target], Result.suppressed, reason))
    return settlements


def _add(
    ledger: Ledger,
    number: int,
    user: int,
    ids: tuple[int, ...],
    channels: tuple[Channel, ...],
    policies: Policies,
) -> Entry:
    """It goes as its latest member would have, at the highest priority among them."""
    members, entries = [ledger.notifications[n] for n in ids], [ledger.entries[n] for n in ids]
    latest = members[-1]
    assert latest.plan.digest
    template, own = latest.plan.digest.template, latest.plan.template
    if not template and own and ledger.core.templates.load(ledger.tx, own).uses & {"items", "count"}:
        template = own
    style = latest.plan.style and replace(latest.plan.style, collapse_key=None, image=None)
    topics, categories = _ways_out(entries, members, policies)
    plan = replace(
        latest.plan,
        created_at=ledger.tx.now,
        channels=channels,
        named=True,
        users=(user,),
        template=template,
        style=style,
        has_files=False,
        members=ids,
        member_topics=topics,
        member_categories=categories,
        **dict.fromkeys(("actor", "send_at", "weight", "html", "post", "delays", "digest", "variables")),
    )
    title = summaries.title(members[0].content.title or latest.plan.digest.key, len(ids))
    content = replace(
        latest.content, title=title, body=None, url=None, data={"count": len(ids)}, topics=(), actor=None
    )
    if any(member.content.category != content.category for member in members):
        content.category = None
    priority = min(entry.priority for entry in entries)
    entry = Entry(number, entries[-1].app, State.sending, priority, entries[-1].task, None, False, Progress())
    ledger.add(entry, Notification(number, content, plan))
    return entry


def _ways_out(
    entries: list[Entry], members: list[Notification], policies: Policies
) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """The topics and categories that the members' own unsubscribe links would have ended."""
    topics: set[int] = set()
    names: set[str] = set()
    for entry, member in zip(entries, members, strict=True):
        if not (category := member.content.category):
            topics.update(entry.progress.topics)
        elif not policies.of(entry.app, category, "email").required:
            names.add(category)
    ordered = sorted(names, key=lambda name: (len(name), name))
    fitting = sum(
        size <= _CATEGORY_BYTES_IN_A_LINK for size in accumulate(len(n.encode()) + 3 for n in ordered)
    )
    return tuple(sorted(topics)[:_TOPICS_IN_A_LINK]), tuple(ordered[: max(fitting, 1)])
