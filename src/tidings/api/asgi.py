"""The ASGI application: match, authorise, parse, call, answer."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import parse_qsl, unquote

import msgspec

from tidings import inputs
from tidings.api.call import Call, Message, Problem, Services
from tidings.api.routing import Access, Content, Route, Router
from tidings.errors import (
    Forbidden,
    Invalid,
    Malformed,
    MethodNotAllowed,
    NotFound,
    TidingsError,
    Unauthorized,
)

log = logging.getLogger(__name__)

_encode = msgspec.json.Encoder().encode
_JSON = b"content-type", b"application/json"


class Application:
    def __init__(self, services: Services, routes: list[Route]) -> None:
        self._services = services
        self._router = Router(routes)

    async def __call__(
        self,
        scope: Message,
        receive: Callable[[], Awaitable[Message]],
        send: Callable[[Message], Awaitable[None]],
    ) -> None:
        route = None
        try:
            route, values = self._router.match(scope["method"], scope["raw_path"])
            call = Call(self._services, scope, receive)
            if route.access is not Access.OPEN:
                await self._authorise(call, route.access)
            arguments = _arguments(route, values, scope["query_string"])
            if route.body:
                arguments["body"] = inputs.decode(await call.body() or b"{}", route.body)
            reply = await route.handler(call, **arguments)
        except TidingsError as error:
            reply = _problem(error)
        except Exception:
            # The template, because a real path may hold a user's id or a token.
            log.exception("request failed", extra={"route": route and f"{route.method} {route.path}"})
            reply = _problem(TidingsError("Something went wrong in the server. Its log has the cause."))

        if reply is None:
            status, body, headers = 204, b"", []
        elif isinstance(reply, Content):
            status, body = reply.status, reply.body
            headers = [
                (b"content-type", reply.media_type.encode()),
                (b"content-length", b"%d" % len(body)),
                *reply.headers,
            ]
        else:
            status, body = route.status if route else 200, _encode(reply)
            headers = [_JSON, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _authorise(self, call: Call, access: Access) -> None:
        scheme, _, secret = (call.header(b"authorization") or "").partition(" ")
        if scheme.lower() != "bearer" or not secret:
            raise Unauthorized("Send the header `Authorization: Bearer KEY`.")
        caller = call.caller = await self._services.keyring.identify(
            secret.strip(), call.header(b"tidings-app")
        )
        call.app = caller.app
        if caller.scope not in access.value:
            raise Forbidden(
                f"This needs a key of scope {' or '.join(access.value)}; this one's is {caller.scope}."
            )


def _arguments(route: Route, values: tuple[bytes, ...], query: bytes) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    try:
        for (name, kind), value in zip(route.parameters, values, strict=True):
            arguments[name] = _parameter(name, kind, unquote(value.decode(), errors="strict"))
        # Mail providers and monitors add parameters of their own to the URLs of open routes.
        if route.query or (query and route.access is not Access.OPEN):
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict") if query else []
            fields = {name: inputs.line(name, value) for name, value in pairs}
            if len(fields) < len(pairs):
                names = [name for name, _ in pairs]
                raise ValueError(f"`{max(fields, key=names.count)}` is given twice in the query")
            parsed = inputs.convert(fields, route.query or inputs.Input, strict=False)
            if route.query:
                arguments["query"] = parsed
    except UnicodeDecodeError:
        raise Malformed("The path or the query is not UTF-8. Percent-encode its UTF-8 bytes.") from None
    except ValueError as error:
        raise Invalid(f"{error}.") from None
    return arguments


def _parameter(name: str, kind: type, text: str) -> str | int:
    if kind is int:
        if not (text.isascii() and text.isdigit() and len(text) <= 18):
            raise NotFound(f"There is no {name} with that id.")
        return int(text)
    if name == "token":
        return text
    return inputs.topic(name, text) if name == "topic" else inputs.name(name, text)


def _problem(error: TidingsError) -> Content:
    headers = []
    if error.retry_after is not None:
        headers.append((b"retry-after", b"%d" % error.retry_after))
    if isinstance(error, Unauthorized):
        headers.append((b"www-authenticate", b"Bearer"))
    if isinstance(error, MethodNotAllowed):
        headers.append((b"allow", ", ".join(error.allowed).encode()))
    return Content("application/problem+json", _encode(Problem.of(error)), error.status, tuple(headers))
