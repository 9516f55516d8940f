"""Slack, Discord, Telegram, Teams and ntfy on one port. An address is a service and a room: `slack/ada`."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tidings.simulator import chat_rules
from tidings.simulator.base import Answer
from tidings.simulator.credentials import Credentials
from tidings.simulator.http1 import HttpSimulator, Request


@dataclass(frozen=True)
class _Service:
    path: str  # Of a device's URL, around its room.
    posted_to: str  # A pattern, whose group is the room.
    rules: Callable[[Request, Any], Iterator[str]]
    accepted: Answer
    gone: Answer
    throttled: str  # WAIT stands for the seconds.


_SERVICES = {
    "slack": _Service(
        "/services/T0/B0/{}",
        r"/services/T0/B0/([\w-]+)",
        chat_rules.slack,
        Answer(200, "ok"),
        Answer(404, "no_service"),
        "rate_limited",
    ),
    "discord": _Service(
        "/api/webhooks/1/{}",
        r"/api/webhooks/1/([\w-]+)(?:\?.*)?",
        chat_rules.discord,
        Answer(200, '{"id": "1", "type": 0}'),
        Answer(404, '{"message": "Unknown Webhook", "code": 10015}'),
        '{"message": "You are being rate limited.", "retry_after": WAIT, "global": false}',
    ),
    "telegram": _Service(
        "/bot1:{}/sendMessage?chat_id=-1001",
        r"/bot1:([\w-]+)/sendMessage",
        chat_rules.telegram,
        Answer(200, '{"ok": true, "result": {"message_id": 1}}'),
        Answer(
            403, '{"ok": false, "error_code": 403, "description": "Forbidden: bot was blocked by the user"}'
        ),
        '{"ok": false, "error_code": 429, "parameters": {"retry_after": WAIT}}',
    ),
    "teams": _Service(
        "/workflows/{}/triggers/manual/paths/invoke?api-version=1&sp=%2Frun&sig=0",
        r"/workflows/([\w-]+)/triggers/manual/paths/invoke\?api-version=1&sp=%2Frun&sig=0",
        chat_rules.teams,
        Answer(202),
        Answer(404, '{"error": {"code": "WorkflowNotFound"}}'),
        '{"error": {"code": "WorkflowRequestsThrottled"}}',
    ),
    "ntfy": _Service(
        "/{}",
        r"/()(?:\?.*)?",
        chat_rules.ntfy,
        Answer(200, '{"id": "a1", "event": "message"}'),
        # A topic never ceases to exist. The nearest thing is that someone else has reserved it.
        Answer(403, '{"code": 40301, "http": 403, "error": "forbidden"}'),
        '{"code": 42901, "http": 429, "error": "limit reached: too many requests"}',
    ),
}


@dataclass
class Post:
    service: str  # Empty if the path is no service's.
    room: str
    payload: dict[str, Any]  # Empty if the body is not a JSON object.
    request: Request


class ChatSimulator(HttpSimulator[Post]):
    """`throttle` and `gone` answer in each service's own words. An ntfy room in `tokens` needs its token."""

    THROTTLE = Answer(429)
    FAIL = Answer(500)
    GONE = Answer(410, "gone")

    def __init__(self, credentials: Credentials | None = None, *, port: int = 0) -> None:
        super().__init__(credentials, port=port)
        self.tokens: dict[str, str] = {}

    @property
    def section(self) -> dict[str, Any]:
        return {"type": "chat"}

    def device(self, address: str) -> dict[str, str]:
        """The body that registers a device there. A room is letters, digits, `-` and `_`."""
        service, _, room = address.partition("/")
        device = {
            "platform": "chat",
            "service": service,
            "url": self.url(_SERVICES[service].path.format(room)),
        }
        return device | ({"token": self.tokens[room]} if service == "ntfy" and room in self.tokens else {})

    def read(self, request: Request) -> Post:
        try:
            payload = json.loads(request.body, object_pairs_hook=_without_repeats)
        except ValueError:
            payload = None
        payload = payload if isinstance(payload, dict) else {}
        for name, service in _SERVICES.items():
            if found := re.fullmatch(service.posted_to, request.path):
                return Post(name, found[1] or str(payload.get("topic", "")), payload, request)
        return Post("", "", payload, request)

    def refusal(self, arrival: Post) -> Answer | None:
        request = arrival.request
        if not arrival.service:
            return Answer(404, "an unknown path")
        if request.method != "POST" or request.headers.get("content-type") != "application/json":
            return Answer(400, "not a POST of JSON")
        token = self.tokens.get(arrival.room) if arrival.service == "ntfy" else None
        if token and request.headers.get("authorization") != f"Bearer {token}":
            return Answer(403, "ntfy: a missing or wrong token")
        try:
            problem = next(_SERVICES[arrival.service].rules(request, arrival.payload), None)
        except (LookupError, TypeError, AttributeError):
            problem = "a payload of the wrong shape"
        return Answer(400, f"{arrival.service}: {problem}") if problem else None

    def address(self, arrival: Post) -> str:
        return f"{arrival.service}/{arrival.room}"

    def render(self, arrival: Post, answer: Answer) -> Answer:
        service = _SERVICES.get(arrival.service)
        if service is None:
            return answer
        if answer.status is None:
            unconfirmed = arrival.service == "discord" and "wait=true" not in arrival.request.path
            return Answer(204) if unconfirmed else service.accepted
        if answer == self.GONE:
            return service.gone
        if answer.status == 429 and not answer.text:
            return replace(
                answer, text=service.throttled.replace("WAIT", answer.headers.get("retry-after", "1"))
            )
        return answer


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a repeated key")
    return dict(pairs)
