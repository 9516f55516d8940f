"""One-click unsubscribe (RFC 8058). Scanners follow links in mail, so only a POST changes anything."""

from html import escape

from tidings.actions import choosing, people
from tidings.api.call import Call
from tidings.api.routing import Access, Content, Routes
from tidings.audience.topics import Topic
from tidings.errors import NotFound
from tidings.pipeline import unsubscribe_link
from tidings.web.page import page

routes = Routes("Recipients")

_FORM = '<form method="post"><button name="List-Unsubscribe" value="One-Click">Unsubscribe</button></form>'


@routes.add(f"GET {unsubscribe_link.PATH}/{{token}}", access=Access.OPEN)
async def confirm_unsubscribe(call: Call, token: str) -> Content:
    """The page behind a mail's unsubscribe link. It changes nothing."""
    try:
        grant = unsubscribe_link.read(call.core.signer, token)
    except NotFound as error:
        return _broken(error)
    read = call.core.database.read
    topics = _names(await read(people.topics_left_by, grant))
    what = _mail_about(await read(choosing.label_of, grant)) if grant.category else f"from {topics}"
    markup = f"<p>You will get no more {what}.</p>" + _FORM
    if grant.category and topics:
        markup += (
            f'<form method="post" action="?topics=true"><p class="soft">Or leave {topics} altogether.</p>'
        )
        markup += "<button>Leave</button></form>"
    return page("Unsubscribe?", markup, narrow=True)


@routes.add(f"POST {unsubscribe_link.PATH}/{{token}}", access=Access.OPEN)
async def unsubscribe_by_link(call: Call, token: str) -> Content:
    """Unsubscribe the reader of a mail from its category, or if it has none from its topics."""
    try:
        grant = unsubscribe_link.read(call.core.signer, token)
    except NotFound as error:
        return _broken(error)
    if grant.category and not (grant.topics and call.query == b"topics=true"):
        what = _mail_about(await call.write(lambda tx: choosing.unsubscribe_by_link(tx, call.core, grant)))
    else:
        what = f"from {_names(await call.write(lambda tx: people.unsubscribe_by_link(tx, call.core, grant)))}"
    return page("You are unsubscribed", f"<p>You will get no more {what}.</p>", narrow=True)


def _mail_about(label: str) -> str:
    return f"email of the kind <b><bdi>{escape(label)}</bdi></b>"


def _broken(error: NotFound) -> Content:
    return page("This link does not work", f"<p>{escape(error.detail)}</p>", status=404, narrow=True)


def _names(topics: list[Topic]) -> str:
    return ", ".join(f"<b><bdi>{escape(topic.settings.name or topic.key)}</bdi></b>" for topic in topics)
