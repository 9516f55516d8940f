"""How a module of the console declares its pages and forms.

    routes = Pages()

    @routes.page("/console/topics/{topic}")
    async def topic_page(visit: Visit, topic: str) -> Content:
        return visit.show("topic.html", topic=await visit.api(topics.get_topic, topic=topic))

    @routes.form("/console/topics/{topic}", page=topic_page)
    async def rename(visit: Visit, topic: str) -> Content:
        await visit.api(topics.save_topic, topic=topic, body=visit.form.filled("name"))
        return visit.done("Saved.", to=f"/console/topics/{segment(topic)}")

A template extends `html/frame.html`, and builds its forms and tables from `html/ui.html`.
"""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from tidings import clock
from tidings.api.call import Call
from tidings.api.routing import Access, Content, Routes, Takeover, Zone
from tidings.apps import console_store
from tidings.apps import store as apps
from tidings.errors import Conflict, TidingsError
from tidings.web import cookies
from tidings.web.console import sessions
from tidings.web.console.drawing import draw, segment
from tidings.web.console.forms import Fields
from tidings.web.console.visit import Visit, redirect
from tidings.web.page import HTML, strict_headers

Page = Callable[..., Awaitable[Content]]
Answer = Callable[..., Awaitable[Content | Takeover]]
Handler = TypeVar("Handler", bound=Page)
Reader = TypeVar("Reader", bound=Answer)

SIGN_IN = "/console/sign-in"
ZONE = Zone(
    "/console",
    strict_headers(
        "style-src 'self'; script-src 'self'; img-src 'self' data:; connect-src 'self'; frame-src 'self'"
    ),
    lambda error: Content(HTML, draw("failure.html", error=error)),
)

_REMEMBER_FORMS = 3600 * clock.SECOND
_WAIT_STEP, _WAIT_STEPS = 0.1, 300


class Pages(Routes):
    def __init__(self) -> None:
        super().__init__("Pages", ZONE)

    def page(self, path: str) -> Callable[[Reader], Reader]:
        def register(handler: Reader) -> Reader:
            handler.path = path  # type: ignore[attr-defined]
            return self._signed_in("GET", path, handler, handler)

        return register

    def form(self, path: str, *, page: Page, upload: bool = False) -> Callable[[Handler], Handler]:
        """A form acts once, however often it is submitted. When the API refuses it, `page` is drawn again,
        with the values of `path` that it shares, what was typed, and the error.

        For an `upload` the body is the file, unread, as the API's import handlers take it.
        """

        def register(handler: Handler) -> Handler:
            async def submit(visit: Visit, **values: Any) -> Content:
                await _read_form(visit, upload)
                page_path: str = page.path  # type: ignore[attr-defined]
                shared = {name: value for name, value in values.items() if f"{{{name}}}" in page_path}
                visit.path = page_path.format(**{name: segment(value) for name, value in shared.items()})
                try:
                    sessions.check_form(visit.call, visit.session, visit.form.raw("_token"))
                    return await _once(visit, lambda: handler(visit, **values))
                except TidingsError as error:
                    visit.error = error.detail
                    visit.call.path = visit.path.encode()  # A list's cursors hold only at its own path.
                    return (await page(visit, **shared))._replace(status=error.status)

            return self._signed_in("POST", path, handler, submit)

        return register

    def preview(self, path: str) -> Callable[[Handler], Handler]:
        """Takes a form as it is typed, changes nothing, and shows a template that extends no frame."""

        def register(handler: Handler) -> Handler:
            async def look(visit: Visit, **values: Any) -> Content:
                await _read_form(visit, False)
                try:
                    sessions.check_form(visit.call, visit.session, visit.form.raw("_token"))
                    return await handler(visit, **values)
                except TidingsError as error:
                    return visit.show("no_preview.html", error=error)

            return self._signed_in("POST", path, handler, look)

        return register

    def _signed_in(self, method: str, path: str, handler: Reader, answer: Answer) -> Reader:
        @functools.wraps(handler)
        async def route(call: Call, **values: Any) -> Content | Takeover:
            if (session := await sessions.resume(call)) is None:
                here = (call.path + b"?" + call.query).rstrip(b"?").decode(errors="replace")
                return redirect(f"{SIGN_IN}?next={segment(here)}" if method == "GET" else SIGN_IN)
            visit = Visit(call, session)
            try:
                return await answer(visit, **values)
            except TidingsError as error:
                return visit.show("refusal.html", error=error)._replace(status=error.status)

        self.add(f"{method} {path}", access=Access.OPEN)(route)
        return handler


async def _read_form(visit: Visit, upload: bool) -> None:
    cookies.check_origin(visit.call)
    if upload:
        visit.form, visit.query = visit.query, Fields()
        visit.form.pairs.insert(0, ("_token", visit.call.header(b"tidings-form") or ""))
    else:
        visit.form = Fields(await visit.call.body())


async def _once(visit: Visit, act: Callable[[], Awaitable[Content]]) -> Content:
    """A repeat, on any node, waits for the first and gets its reply. Each page has its own token."""
    database, signer = visit.call.core.database, visit.call.core.signer
    submission = repr((visit.call.path, visit.form.pairs))
    form = apps.digest(submission)
    for _ in range(_WAIT_STEPS):
        reply = await database.glance(console_store.reply_to, form)
        if reply:
            return signer.decrypt(submission, reply, Content)
        if reply is None and await database.write(console_store.claim_form, form, _REMEMBER_FORMS):
            break
        await asyncio.sleep(_WAIT_STEP)
    else:
        raise Conflict("This form was submitted before, and that has not ended. Check what it has done.")
    try:
        content = await act()
    except Exception:
        await database.write(console_store.release_form, form)
        raise
    await database.write(console_store.settle_form, form, signer.encrypt(submission, content))
    return content
