"""The words that each recipient gets: their template's, their digest's, and their own short links."""

import time

from msgspec.structs import replace

from tidings.audience import users
from tidings.audience.users import User
from tidings.deliveries.models import Entry, Notification, Text
from tidings.deliveries.status import Channel, Result
from tidings.pipeline import summaries
from tidings.pipeline.core import Core
from tidings.pipeline.decide import Case
from tidings.pipeline.ledger import Ledger
from tidings.pipeline.record import Settlement
from tidings.pipeline.writer import writer_of
from tidings.queue.outbox import Job
from tidings.storage.transaction import Tx
from tidings.templates import RenderError

# Seconds of rendering in one claim, and members of its digests. What is past either waits for the next.
_BUDGET = 0.05
_MEMBERS = 3000
# Seconds of CPU in which a template is tried on the readers of one page of inboxes.
_INBOX_BUDGET = 0.25


def fill_in(ledger: Ledger, cases: list[tuple[Job, Case]]) -> list[Settlement]:
    """Gives `text` to the cleared recipients who need their own. Returns those for whom that failed."""
    templated, digests, tracked = [], [], []
    for pair in cases:
        case = pair[1]
        plan = case.notification.plan
        if case.cleared and plan.members:
            digests.append(pair)
        elif case.cleared and plan.template:
            templated.append(pair)
        if plan.track_links and case.channel is not Channel.webhook:
            tracked.append(case)
    failures = _render(ledger, templated) if templated else []
    if digests:
        failures += _summarise(ledger, digests)
    for case in tracked:
        _track(ledger, case)
    return failures


def in_inbox(tx: Tx, core: Core, notification: Notification, user: User | None) -> Text:
    """An item is rendered as it is read, so it follows the user's language. It was tried as it arrived."""
    return writer_of(tx, core, notification, Channel.inbox).write(user, lenient=True)


def faults_in_inbox(ledger: Ledger, entry: Entry, some: list[int]) -> dict[int, str]:
    """A slow template would hold the writer up, so those left when time is up fail only if all others did."""
    writer = writer_of(ledger.tx, ledger.core, ledger.notifications[entry.id], Channel.inbox)
    faults, for_all = {}, []
    deadline = time.thread_time() + _INBOX_BUDGET
    for tried, user in enumerate(users.by_number(ledger.tx, some).values(), 1):
        try:
            writer.write(user)
        except RenderError as error:
            faults[user.number] = error.reason
            # What one reader lacks says nothing of the next.
            if not (error.missing or "").startswith("user"):
                for_all.append(error.reason)
        if tried % 16 == 0 and time.thread_time() > deadline:
            return dict.fromkeys(some, for_all[0]) if len(for_all) == tried else faults
    return faults


def suits_everyone(ledger: Ledger, entry: Entry) -> bool:
    """Whether its template can be trusted to render for any reader, without trying each."""
    writer = writer_of(ledger.tx, ledger.core, ledger.notifications[entry.id], Channel.inbox)
    try:
        writer.write(None)
    except RenderError:
        return False
    return "user.data" not in writer.template.uses


def _render(ledger: Ledger, cases: list[tuple[Job, Case]]) -> list[Settlement]:
    tx, failures = ledger.tx, []
    readers = [target.user for _, case in cases for target, _ in case.cleared]
    known = users.by_number(tx, readers + _actors([case.notification for _, case in cases]))
    deadline = None
    for job, case in cases:
        write = writer_of(tx, ledger.core, case.notification, case.channel, known).write
        pairs, case.cleared = case.cleared, []
        deadline = deadline or time.monotonic() + _BUDGET
        for index, pair in enumerate(pairs):
            # Each job gets one turn at least, so that a slow template starves no other.
            if index and time.monotonic() > deadline:
                ledger.add_sends(job, [target for target, _ in pairs[index:]], job.due_at)
                break
            target, recipient = pair
            try:
                recipient.text = write(known.get(target.user), recipient.unsubscribe_url)
                case.cleared.append(pair)
            except RenderError as error:
                failures.append(Settlement(job, [target], Result.rejected, error.reason))
    return failures


def _summarise(ledger: Ledger, cases: list[tuple[Job, Case]]) -> list[Settlement]:
    tx, core, room = ledger.tx, ledger.core, _MEMBERS
    taken = []
    for job, case in cases:
        if room > 0:
            room -= len(case.notification.plan.members)
            taken.append((job, case))
        else:
            ledger.add_sends(job, [target for target, _ in case.cleared], job.due_at)
            case.cleared = []
    wanted = summaries.still_wanted(tx, core, [case for _, case in taken])
    readers = [case.notification.plan.users[0] for _, case in taken]
    known = users.by_number(tx, readers + _actors([member for members in wanted for member in members]))

    failures = []
    for (job, case), members in zip(taken, wanted, strict=True):
        pairs, case.cleared = case.cleared, []
        if not members:
            case.refused += [(target, "empty_digest") for target, _ in pairs]
            continue
        try:
            text = summaries.write(tx, core, case, members, known, pairs[0][1].unsubscribe_url)
        except RenderError as error:
            failures.append(Settlement(job, [target for target, _ in pairs], Result.rejected, error.reason))
            continue
        content = replace(case.notification.content, data={"count": len(members)})
        case.notification, case.cleared = replace(case.notification, content=content), pairs
        for _, recipient in pairs:
            recipient.text = text
    return failures


def _track(ledger: Ledger, case: Case) -> None:
    content, html = case.notification.content, case.notification.plan.html
    plain = Text(content.title, content.body, html if case.channel is Channel.email else None, content.url)
    if texts := [(target.user, recipient.text or plain) for target, recipient in case.cleared]:
        tracked = ledger.core.tracker.rewrite(ledger.tx, case.entry.app, case.entry.id, case.channel, texts)
        for (_, recipient), text in zip(case.cleared, tracked, strict=True):
            recipient.text = text


def _actors(sent: list[Notification]) -> list[int]:
    return list({each.plan.actor for each in sent if each.plan.actor})
