"""What a digest says. Its members are judged once more as it goes, since it may have waited for hours."""

from typing import Any

from tidings.audience.users import User
from tidings.deliveries import notifications
from tidings.deliveries.models import Notification, Text
from tidings.deliveries.status import Channel
from tidings.pipeline.core import Core
from tidings.pipeline.decide import Case, decide_members
from tidings.pipeline.ledger import Target
from tidings.pipeline.writer import Writer, item, writer_of
from tidings.storage.transaction import Tx

# The most of a digest's members that its template is shown, and that the plain summary lists.
_ITEMS = 1000
_LISTED = 20
_LISTED_LENGTH = 200


def still_wanted(tx: Tx, core: Core, digests: list[Case]) -> list[list[Notification]]:
    """The members of each, less those that were retracted, replaced, muted or switched off."""
    ids = sorted({number for digest in digests for number in digest.notification.plan.members})
    entries = {
        n: entry for n, entry in notifications.entries(tx, ids).items() if not entry.progress.retracted
    }
    loaded = core.library.load(tx, list(entries))
    cases: dict[tuple[int, Channel], Case] = {}
    for digest in digests:
        plan, channel = digest.notification.plan, digest.channel
        for number in plan.members:
            if number in entries:
                case = cases.setdefault((number, channel), Case(entries[number], loaded[number], channel, []))
                case.targets.append(Target(plan.users[0]))
    decide_members(tx, core, list(cases.values()))
    wanted = {(*key, target.user) for key, case in cases.items() for target in case.targets}
    return [
        [loaded[n] for n in plan.members if (n, digest.channel, plan.users[0]) in wanted]
        for digest in digests
        for plan in [digest.notification.plan]
    ]


def write(
    tx: Tx,
    core: Core,
    digest: Case,
    members: list[Notification],
    known: dict[int, User],
    unsubscribe_url: str | None,
) -> Text:
    """`known` holds its reader and its members' actors. Raises `RenderError`."""
    plan, channel = digest.notification.plan, digest.channel
    reader = known.get(plan.users[0])
    items = []
    for member in members[: _ITEMS if plan.template else _LISTED]:
        items.append(item(member, known))
        if member.plan.template:
            text = writer_of(tx, core, member, channel, known).write(reader, unsubscribe_url, lenient=True)
            items[-1].update(title=text.title, body=text.body, url=text.url)
    if not plan.template:
        return _listing(items, len(members))
    latest = item(members[-1], known)
    shared = {"data": latest["data"], "actor": latest["actor"], "items": items, "count": len(members)}
    return Writer(core.templates.load(tx, plan.template), channel.name, shared).write(reader, unsubscribe_url)


def title(first: str, count: int) -> str:
    return f"{first[:_LISTED_LENGTH]} and {count - 1:,} more" if count > 1 else first


def _listing(items: list[dict[str, Any]], count: int) -> Text:
    if count == 1:
        return Text(items[0]["title"], items[0]["body"], None, items[0]["url"])
    headings = [
        " ".join((each["title"] or each["body"] or "A notification").split())[:_LISTED_LENGTH]
        for each in items
    ]
    urls = {each["url"] for each in items}
    lines = [
        f"- {heading}" + (f" {each['url']}" if each["url"] and len(urls) > 1 else "")
        for heading, each in zip(headings, items, strict=True)
    ]
    rest = [f"and {count - len(items):,} more"] if count > len(items) else []
    return Text(
        title(headings[0], count), "\n".join(lines + rest), None, urls.pop() if len(urls) == 1 else None
    )
