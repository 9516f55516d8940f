"""`tidings inbox`."""

from functools import partial

from tidings.cli.connection import connect
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import State, answer, clean, note_more, table, take
from tidings.client.models import InboxItem


def add_inbox(parser: Parser) -> None:
    parser.add_argument("user", metavar="USER")
    parser.flag("--unread", "list only what is unread")
    change = parser.add_argument_group("changes to make first").add_argument
    change("--mark-read", action="append", default=[], metavar="ID")
    change("--mark-unread", action="append", default=[], metavar="ID")
    change("--mark-all-read", action="store_true")
    change("--delete", action="append", default=[], metavar="ID")
    parser.limited(20).runs(_inbox)


def _inbox(arguments: Arguments) -> None:
    user = arguments.user
    with connect(arguments) as client:
        if arguments.mark_all_read:
            client.mark_all_read(user)
        for item in arguments.mark_read:
            client.mark_read(user, item)
        for item in arguments.mark_unread:
            client.mark_unread(user, item)
        for item in arguments.delete:
            client.delete_inbox_item(user, item)
        items, more = take(arguments, partial(client.inbox, user, unread=arguments.unread))
        unread = client.inbox_page(user, limit=1).unread
    lines = table(["id", "received", "state", "message"], map(_row, items), wrap=True)
    summary = f"{unread:,} unread" if items or arguments.unread else f"The inbox of {user} is empty."
    answer(arguments, {"items": items, "unread": unread}, *lines, clean(summary))
    note_more(arguments, more)


def _row(item: InboxItem) -> list[object]:
    message = " - ".join(" ".join(text.split()) for text in (item.title, item.body, item.url) if text)
    return [
        item.id,
        f"{item.created_at.astimezone():%b %d %H:%M}",
        State("read" if item.read else "unread"),
        (message if len(message) <= 300 else message[:300] + "…") or item.data,
    ]
