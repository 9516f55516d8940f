"""How a browser opens a stream, since it can set no header there and a URL ends up in logs."""

import hmac
import re
from datetime import datetime
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from msgspec import Struct

from tidings import clock
from tidings.api import cors
from tidings.api.call import Call
from tidings.apps.keyring import Caller
from tidings.errors import Forbidden, Invalid, Unauthorized

PATHS = (b"/v1/me/stream", b"/v1/me/socket")
SUBPROTOCOL = "tidings"

_BEARER = "bearer."
_PURPOSE = "stream ticket"
_EVENT_ID = re.compile(r"([0-9]{1,18})(?:\.[0-9a-f]+)?")


class Ticket(Struct):
    """It opens the user's stream until `expires_at`, and nothing else."""

    ticket: str
    expires_at: datetime


class _Claims(NamedTuple):
    user: int
    token: int
    token_expires_at: int
    expires_at: int


def new_ticket(call: Call) -> Ticket:
    caller = call.caller
    lifetime = round(call.core.settings.live.ticket_lifetime * clock.SECOND)
    expires_at = min(clock.now() + lifetime, caller.expires_at)
    claims = _Claims(caller.user_no, caller.token, caller.expires_at, expires_at)
    return Ticket(call.core.signer.seal(_PURPOSE, claims), clock.to_datetime(expires_at))


def proof(call: Call, ticket: str, token: int) -> str:
    """Ends the event ids of a stream that this ticket opened.

    EventSource reconnects to the same URL, long after the ticket has expired, and sends the last id in a
    header. The proof there shows that it is the same client, and not somebody who has only seen the URL.
    It holds only for the `token` that the stream was opened under.
    """
    return "." + call.core.signer.digest(f"stream resumption {token}", ticket.encode())[:16].hex()


async def identify(call: Call) -> Caller:
    """For a request to one of `PATHS` that has no `Authorization`."""
    tokens = call.services.identity.tokens
    for offer in offered_subprotocols(call):
        if offer.startswith(_BEARER):
            return await tokens.identify(offer.removeprefix(_BEARER))
    ticket = dict(parse_qsl(call.query.decode("latin-1"))).get("ticket")
    if ticket is None:
        raise Unauthorized(
            "Send `Authorization: Bearer USER_TOKEN`, or a `ticket` from POST /v1/me/stream/tickets."
        )
    claims = call.core.signer.unseal(_PURPOSE, ticket, _Claims) if ticket.isascii() else None
    if claims is None:
        raise Unauthorized("`ticket` is not one that POST /v1/me/stream/tickets gave.")
    if claims.expires_at <= clock.now():
        shown = call.headers.get(b"last-event-id", b"").lstrip(b"0123456789")
        if not hmac.compare_digest(shown, proof(call, ticket, claims.token).encode()):
            raise Unauthorized("`ticket` has expired. POST /v1/me/stream/tickets gives a new one.")
    return await tokens.caller(claims.user, claims.token, claims.token_expires_at)


def offered_subprotocols(call: Call) -> list[str]:
    return [offer.strip() for offer in (call.header(b"sec-websocket-protocol") or "").split(",")]


def check_origin(call: Call) -> None:
    """Browsers do not apply CORS to a WebSocket, so the server does."""
    origin, settings = call.headers.get(b"origin"), call.core.settings
    if origin is None or cors.allows(settings.http.cors_origins, origin):
        return
    own = call.headers.get(b"host"), urlsplit(settings.public_url or "").netloc.encode() or None
    if origin.partition(b"://")[2] not in own:
        raise Forbidden("`Origin` is not one that the operator lists in `[http] cors_origins`.")


def position_of(name: str, event_id: str) -> int:
    if found := _EVENT_ID.fullmatch(event_id):
        return int(found[1])
    raise Invalid(f"`{name}` must be the id of an event, or an inbox page's `last_event_id`.")
