"""One request to the console, as a page sees it."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import urlencode

from tidings import inputs
from tidings.api import auditing
from tidings.api.asgi import parameter
from tidings.api.call import Call
from tidings.api.routes import ROUTES
from tidings.api.routing import Content
from tidings.errors import Forbidden, Invalid
from tidings.web import cookies
from tidings.web.console import sessions
from tidings.web.console.drawing import draw
from tidings.web.console.forms import Fields, Redraw
from tidings.web.console.sessions import FLASH, Session
from tidings.web.cookies import Header
from tidings.web.page import HTML

T = TypeVar("T")

_ROUTE_OF = {route.handler: route for route in ROUTES}
_LONGEST_FLASH = 500


class Visit:
    def __init__(self, call: Call, session: Session) -> None:
        call.caller, call.app = session.caller, session.caller.app
        self.call = call
        self.session = session
        self.app_name = session.caller.app_name
        self.is_operator = session.caller.scope == "operator"
        self.query = Fields(call.query)
        self.form = Fields()
        # Why the form was refused, when its page is drawn again.
        self.error: str | None = None
        # Of the page that is drawn, which after a refusal is not where the form went.
        self.path = call.path.decode(errors="replace")

    async def api(self, handler: Callable[..., Awaitable[T]], /, **arguments: Any) -> T:
        """Calls one of the API's handlers as a request with this key would, with its checks and its audit.

        `body` and `query` are dicts, in which text may stand for a number or a flag, or else the structs.
        """
        route = _ROUTE_OF[handler]
        if self.session.caller.scope not in route.scopes:
            raise Forbidden(f"This needs a key of scope {' or '.join(route.scopes)}.")
        try:
            for name, kind in route.parameters:
                arguments[name] = parameter(name, kind, str(arguments[name]))
        except ValueError as error:
            raise Invalid(f"{error}.") from None
        for name, shape in (("query", route.query), ("body", route.body)):
            if shape and isinstance(given := arguments.get(name, {}), dict):
                arguments[name] = inputs.convert(given, shape, strict=False)
        reply: T = await auditing.through_console(route, self.call, self.session.key, arguments)
        return reply

    def show(self, template: str, /, **values: Any) -> Content:
        """Draws a file of `html/`."""
        call = self.call
        is_refresh = b"tidings-refresh" in call.headers
        flash = None if is_refresh else call.core.signer.unseal(FLASH, cookies.read(call, FLASH), str)
        token, redraw = sessions.form_token(call, self.session), Redraw(self.form, self.error)
        body = draw(template, visit=self, redraw=redraw, form_token=token, flash=flash, **values)
        return Content(HTML, body, 200, (sessions.set_cookie(call, FLASH, "", 0),) if flash else ())

    def done(self, message: str, *, to: str) -> Content:
        """Ends a form: goes to that page, which shows the message once."""
        sealed = self.call.core.signer.seal(FLASH, message[:_LONGEST_FLASH])
        return redirect(to, sessions.set_cookie(self.call, FLASH, sealed, 60))

    def link(self, **changes: object) -> str:
        """This page with these changes to its query. It starts from the top unless they name a `cursor`."""
        query = dict(self.query.pairs) | {"cursor": None} | changes
        kept = {name: value for name, value in query.items() if value not in (None, "")}
        return f"{self.path}?{urlencode(kept)}" if kept else self.path


def redirect(to: str, *headers: Header) -> Content:
    return Content(HTML, b"", 303, ((b"location", to.encode()), *headers))
