"""Finds the key, wherever a publisher may have put it."""

import base64

from tidings.api.call import Call
from tidings.api.routing import Access
from tidings.apps.keyring import Caller
from tidings.errors import Forbidden, Unauthorized


async def identify(call: Call, query: dict[str, str]) -> Caller:
    """Basic is safe here because no reply asks for it, so no browser learns to repeat it."""
    keyring, app = call.services.keyring, call.header(b"tidings-app")
    key = _key(call.header(b"authorization") or "", query.get("authorization") or query.get("auth"))
    if not key:
        raise Unauthorized("Send a Tidings key as the token, or as the password of any user name.")
    # Cached as the Bearer header that it equals, or the rest of the API would take the Basic one.
    credentials = f"Bearer {key}".encode(), call.headers.get(b"tidings-app")
    caller = await keyring.recent.through(credentials, lambda: keyring.identify(key, app))
    if caller.scope not in Access.SEND.value:
        raise Forbidden(f"This needs a key of scope {' or '.join(Access.SEND.value)}, not {caller.scope}.")
    return caller


def _key(header: str, in_query: str | None) -> str:
    try:
        if in_query:
            header = base64.urlsafe_b64decode(in_query + "==").decode()
        scheme, _, secret = header.strip().partition(" ")
        if scheme.lower() == "basic":
            return base64.b64decode(secret).decode().partition(":")[2].strip()
    except ValueError:
        return ""
    return secret.strip() if scheme.lower() == "bearer" else ""
