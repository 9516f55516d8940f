"""Who is at the console: the cookies, and the proof that a form came from one of its own pages."""

import secrets
from typing import NamedTuple
from urllib.parse import urlsplit

from tidings import clock
from tidings.actions import auditing
from tidings.api.call import Call
from tidings.apps import audit_log, console_store
from tidings.apps import store as apps
from tidings.apps.keyring import Caller
from tidings.errors import Conflict, Forbidden, Unauthorized

Header = tuple[bytes, bytes]

SESSION, APP, FLASH = "tidings_console", "tidings_console_app", "tidings_console_flash"
LIFETIME = 7 * 86_400


class Session(NamedTuple):
    token: str
    key: str
    caller: Caller


async def begin(call: Call, key: str) -> Header:
    caller = await call.services.keyring.identify(key, None)
    if caller.scope not in ("operator", "full"):
        raise Forbidden("`key` must be of scope operator or full.")
    token = secrets.token_urlsafe(32)
    secret = call.core.signer.encrypt(f"console {token}", key)
    await call.core.database.write(
        console_store.add_session, apps.digest(token), secret, LIFETIME * clock.SECOND
    )
    app = audit_log.INSTALL if caller.scope == "operator" else caller.app
    await auditing.record(call.core, auditing.Deed(app, key, "console", "sign_in"))
    return set_cookie(call, SESSION, token, LIFETIME)


async def resume(call: Call) -> Session | None:
    """The key is checked each time, so a session ends with it."""
    token, signer, keyring = cookie(call, SESSION), call.core.signer, call.services.keyring
    secret = await call.core.database.glance(console_store.secret_of, apps.digest(token)) if token else None
    if not secret:
        return None
    key = signer.decrypt(f"console {token}", secret, str)
    try:
        caller = await keyring.identify(key, None)
    except Unauthorized:
        return None
    if caller.scope == "operator" and (app := signer.unseal(f"app {token}", cookie(call, APP), str)):
        caller = await keyring.identify(key, app)
    return Session(token, key, caller)


async def switch_app(call: Call, session: Session, app: str) -> Header:
    caller = await call.services.keyring.identify(session.key, app)
    return set_cookie(call, APP, call.core.signer.seal(f"app {session.token}", caller.app_name), LIFETIME)


async def end(call: Call) -> Header:
    await call.core.database.write(console_store.end_session, apps.digest(cookie(call, SESSION)))
    return set_cookie(call, SESSION, "", 0)


def form_token(call: Call, session: Session) -> str:
    return call.core.signer.seal(f"form {session.token}", (session.caller.app_name, secrets.token_hex(8)))


def check_form(call: Call, session: Session, token: str) -> None:
    sealed = call.core.signer.unseal(f"form {session.token}", token, tuple[str, str])
    if sealed is None:
        raise Forbidden(
            "This form is not from this session, so nothing was done. Check it and submit it again."
        )
    if sealed[0] != session.caller.app_name:
        raise Conflict(
            f"This form was for the app {sealed[0]}, but another tab has switched to "
            f"{session.caller.app_name}. Nothing was done."
        )


def check_origin(call: Call) -> None:
    """Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback, and `Origin` with every form."""
    site, origin = call.header(b"sec-fetch-site"), call.header(b"origin")
    hosts = call.header(b"host"), urlsplit(call.core.settings.public_url or "").netloc or None
    if not (site == "same-origin" if site else origin is None or origin.partition("://")[2] in hosts):
        raise Forbidden("This form came from another site, so nothing was done.")


def cookie(call: Call, name: str) -> str:
    pairs = (
        pair.strip().partition("=") for pair in call.headers.get(b"cookie", b"").decode("latin-1").split(";")
    )
    return next((value for key, _, value in pairs if key == name), "")


def set_cookie(call: Call, name: str, value: str, seconds: int) -> Header:
    secure = "; Secure" if _is_https(call) else ""
    text = f"{name}={value}; Max-Age={seconds}; Path=/console; HttpOnly; SameSite=Lax{secure}"
    return b"set-cookie", text.encode()


def _is_https(call: Call) -> bool:
    return (
        call.headers.get(b"origin", b"").startswith(b"https:")
        or call.headers.get(b"x-forwarded-proto", b"").startswith(b"https")
        or urlsplit(call.core.settings.public_url or "")[:2] == ("https", call.header(b"host"))
    )
