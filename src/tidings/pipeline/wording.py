"""The words that each recipient gets: their template's, their digest's, and their own short links."""

import time
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from tidings import clock
from tidings.audience import users
from tidings.audience.users import User
from tidings.deliveries import notifications
from tidings.deliveries.models import Entry, Notification, Text
from tidings.deliveries.status import Channel, Result
from tidings.pipeline.core import Core
from tidings.pipeline.decide import Case, decide_members
from tidings.pipeline.ledger import Ledger, Target
from tidings.pipeline.record import Settlement
from tidings.queue.outbox import Job
from tidings.storage.transaction import Tx
from tidings.templates import RenderError
from tidings.templates.template import Template

# The most of a digest's members that its template is shown, and that the plain summary lists.
_ITEMS = 1000
_LISTED = 20
_LISTED_LENGTH = 200
# Seconds of rendering in one claim. Those whom it has not reached wait for the next.
_BUDGET = 0.05


@dataclass(slots=True)
class _Writer:
    """Renders one notification on one channel."""

    template: Template
    channel: str
    shared: dict[str, Any]
    url: str | None
    # What is the same for all with one locale and timezone, if the template reads nothing of the recipient.
    alike: dict[tuple[str | None, str | None], Text] | None

    def write(self, user: User | None, unsubscribe_url: str | None = None, *, lenient: bool = False) -> Text:
        profile = (user and user.profile) or {}
        place = profile.get("locale"), profile.get("timezone")
        if self.alike and (text := self.alike.get(place)):
            return text
        context = self.shared | {"user": _person(user), "unsubscribe_url": unsubscribe_url}
        text = self.template.render(self.channel, *place, context, lenient=lenient)
        if self.url:
            text = Text(text.title, text.body, text.html, self.url)
        if self.alike is not None:
            self.alike[place] = text
        return text


def fill_in(ledger: Ledger, cases: list[tuple[Job, Case]]) -> list[Settlement]:
    """Gives `text` to the cleared recipients who need their own. Returns those for whom that failed."""
    tx, core = ledger.tx, ledger.core
    templated = [
        case for _, case in cases if case.notification.plan.template or case.notification.plan.members
    ]
    people = users.by_number(tx, [target.user for case in templated for target, _ in case.cleared])
    failures = []
    deadline = time.monotonic() + _BUDGET
    for job, case in cases:
        content, plan = case.notification.content, case.notification.plan
        if not case.cleared:
            continue
        if plan.members:
            failures += _digest(ledger, job, case, people.get(plan.users[0]))
        elif plan.template:
            failures += _render(
                ledger, job, case, _writer(tx, core, case.notification, case.channel), people, deadline
            )
        if plan.track_links and case.channel is not Channel.webhook:
            plain = Text(
                content.title, content.body, plan.html if case.channel is Channel.email else None, content.url
            )
            texts = [(target.user, recipient.text or plain) for target, recipient in case.cleared]
            tracked = core.tracker.rewrite(tx, case.entry.app, job.notification, job.channel, texts)
            for (_, recipient), text in zip(case.cleared, tracked, strict=True):
                recipient.text = text
    return failures


def in_inbox(tx: Tx, core: Core, notification: Notification, user: User | None) -> Text:
    """An item is rendered as it is read, so it follows the user's language. It was tried as it arrived."""
    return _writer(tx, core, notification, Channel.inbox).write(user, lenient=True)


def faults_in_inbox(ledger: Ledger, entry: Entry, some: list[int]) -> dict[int, str]:
    writer = _writer(ledger.tx, ledger.core, ledger.notifications[entry.id], Channel.inbox)
    faults = {}
    deadline = time.monotonic() + _BUDGET * 4
    for tried, user in enumerate(users.by_number(ledger.tx, some).values(), 1):
        try:
            writer.write(user)
        except RenderError as error:
            faults[user.number] = _reason(error)
            # A template that runs until it is stopped does so for everyone, and would hold the writer up.
            if time.monotonic() > deadline and len(faults) == tried and "`user." not in error.reason:
                return dict.fromkeys(some, _reason(error))
    return faults


def suits_everyone(ledger: Ledger, entry: Entry) -> bool:
    """Whether its template can be trusted to render for any reader, without trying each."""
    writer = _writer(ledger.tx, ledger.core, ledger.notifications[entry.id], Channel.inbox)
    try:
        writer.write(None)
    except RenderError:
        return False
    return "user.data" not in writer.template.uses


def summary_title(first: str, count: int) -> str:
    return f"{first[:_LISTED_LENGTH]} and {count - 1:,} more" if count > 1 else first


def _render(
    ledger: Ledger, job: Job, case: Case, writer: _Writer, people: dict[int, User], deadline: float
) -> list[Settlement]:
    pairs, case.cleared, failures = case.cleared, [], []
    for index, (target, recipient) in enumerate(pairs):
        if index and time.monotonic() > deadline:
            ledger.add_sends(job, [target for target, _ in pairs[index:]], job.due_at)
            break
        try:
            recipient.text = writer.write(people.get(target.user), recipient.unsubscribe_url)
            case.cleared.append((target, recipient))
        except RenderError as error:
            failures.append(Settlement(job, [target], Result.rejected, _reason(error)))
    return failures


def _digest(ledger: Ledger, job: Job, case: Case, user: User | None) -> list[Settlement]:
    tx, core, digest = ledger.tx, ledger.core, case.notification
    members = _still_wanted(tx, core, digest, case.channel)
    if not (members and user):
        case.refused += [(target, "empty_digest") for target, _ in case.cleared]
        case.cleared = []
        return []
    shown = members[: _ITEMS if digest.plan.template else _LISTED]
    actors = users.by_number(tx, [member.plan.actor for member in shown if member.plan.actor])
    items = [_item(member, actors) for member in shown]
    for item, member in zip(items, shown, strict=True):
        if member.plan.template:
            text = _writer(tx, core, member, case.channel, actors).write(user, lenient=True)
            item.update(title=text.title, body=text.body, url=text.url)
    content = replace(digest.content, data={"count": len(members)})
    case.notification = Notification(digest.id, content, digest.plan)
    if not digest.plan.template:
        for _, recipient in case.cleared:
            recipient.text = _summary(items, len(members))
        return []
    latest = _item(members[-1], users.by_number(tx, [members[-1].plan.actor or 0]))
    shared = {"data": latest["data"], "actor": latest["actor"], "items": items, "count": len(members)}
    writer = _Writer(core.templates.load(tx, digest.plan.template), case.channel.name, shared, None, None)
    return _render(ledger, job, case, writer, {user.number: user}, float("inf"))


def _still_wanted(tx: Tx, core: Core, digest: Notification, channel: Channel) -> list[Notification]:
    """Its members, less those that were retracted, muted or switched off while it waited to go."""
    ids = list(digest.plan.members)
    entries, loaded = notifications.entries(tx, ids), core.library.load(tx, ids)
    cases = [
        Case(entries[number], loaded[number], channel, [Target(digest.plan.users[0])])
        for number in ids
        if number in entries and not entries[number].progress.retracted
    ]
    decide_members(tx, core, cases)
    return [case.notification for case in cases if case.targets]


def _summary(items: list[dict[str, Any]], count: int) -> Text:
    """For a digest without a template of its own."""
    if count == 1:
        return Text(items[0]["title"], items[0]["body"], None, items[0]["url"])
    headings = [
        " ".join((item["title"] or item["body"] or "A notification").split())[:_LISTED_LENGTH]
        for item in items
    ]
    urls = {item["url"] for item in items}
    lines = [
        f"- {heading}" + (f" {item['url']}" if item["url"] and len(urls) > 1 else "")
        for heading, item in zip(headings, items, strict=True)
    ]
    rest = [f"and {count - len(items):,} more"] if count > len(items) else []
    return Text(
        summary_title(headings[0], count),
        "\n".join(lines + rest),
        None,
        urls.pop() if len(urls) == 1 else None,
    )


def _writer(
    tx: Tx, core: Core, notification: Notification, channel: Channel, actors: dict[int, User] | None = None
) -> _Writer:
    plan = notification.plan
    template = core.templates.load(tx, plan.template or 0)
    if actors is None:
        actors = users.by_number(
            tx, [plan.actor] if plan.actor and template.uses & {"actor", "items"} else []
        )
    item = _item(notification, actors)
    shared = {"data": item["data"], "actor": item["actor"]}
    shared |= {"items": [item], "count": 1} if "items" in template.uses else {"count": 1}
    is_personal = "user" in template.uses or (channel is Channel.email and "unsubscribe_url" in template.uses)
    return _Writer(template, channel.name, shared, notification.content.url, None if is_personal else {})


def _item(notification: Notification, actors: dict[int, User]) -> dict[str, Any]:
    content, plan = notification.content, notification.plan
    actor = actors.get(plan.actor or 0)
    return {
        "id": str(notification.id),
        "title": content.title,
        "body": content.body,
        "url": content.url,
        "data": plan.variables or content.data or {},
        # One who was erased since has no name, and fails nobody's message.
        "actor": plan.actor and {key: _person(actor)[key] for key in ("id", "name", "data")},
        "created_at": clock.to_datetime(plan.due_at).isoformat(),
    }


def _person(user: User | None) -> dict[str, Any]:
    user = user or User(0, 0, "")
    profile = user.profile or {}
    return {
        "id": user.id,
        "name": user.name,
        "email": user.email,
        "phone": user.phone,
        "locale": profile.get("locale"),
        "timezone": profile.get("timezone"),
        "data": profile.get("data") or {},
    }


def _reason(error: RenderError) -> str:
    return f"Template: {error.reason}"
