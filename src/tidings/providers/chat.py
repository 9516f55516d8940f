"""One POST to a user's own Slack, Discord, Telegram, Teams or ntfy URL."""

import asyncio
from functools import cache, partial
from urllib.parse import parse_qsl

from msgspec.json import encode

from tidings.audience import chat_addresses
from tidings.net.http import Failure, Result
from tidings.providers import chat_payloads, chat_replies, http_outcomes
from tidings.providers.contract import Done, Message, Outcome, Recipient, Send, Verdict
from tidings.providers.origins import UrlProvider, UrlSection

_HEADERS = ["Content-Type: application/json"]
# The address alone says where a message goes, whatever `overrides` holds.
_DESTINATION_KEYS = {"telegram": ("chat_id", "message_thread_id"), "ntfy": ("topic",)}
_NO_SERVICE = Outcome(Verdict.REJECTED, "The device names no chat service; register it again")
_NOTHING_TO_SHOW = Outcome(Verdict.REJECTED, "A chat message needs a title, a body, a web URL or an image")


Section = UrlSection


class Chat(UrlProvider):
    channel = "chat"
    platform = "chat"
    default_concurrency = 500

    def prepare(self, message: Message) -> Send:
        shared_body = cache(partial(_encode, message))

        def send(recipient: Recipient, done: Done) -> None:
            service, token = chat_addresses.read_secret(recipient.secret)
            known = service in chat_addresses.SERVICES
            if not known or (shared := shared_body(service)) is None:
                asyncio.get_running_loop().call_soon(done, _NOTHING_TO_SHOW if known else _NO_SERVICE)
                return
            url, destination = _split(service, recipient.address)
            body = b"%b,%b" % (encode(destination)[:-1], shared[1:]) if destination else shared
            headers = [*_HEADERS, f"Authorization: Bearer {token}"] if token else _HEADERS
            self._client.post(
                url, headers, body, partial(_report, done, service, service in message.overrides)
            )

        return send


def _encode(message: Message, service: str) -> bytes | None:
    payload = chat_payloads.build(service, message) or {}
    for key in _DESTINATION_KEYS.get(service, ()):
        payload.pop(key, None)
    return encode(payload) if payload else None


def _split(service: str, address: str) -> tuple[str, dict[str, str | int]]:
    """The URL to post to, and the part of the address that the service wants in the body."""
    base, mark, query = address.partition("?")
    if service == "telegram":
        return base, {key: value if value[0] == "@" else int(value) for key, value in parse_qsl(query)}
    if service == "ntfy":
        root, _, topic = base.rpartition("/")
        return f"{root}/{mark}{query}", {"topic": topic}
    return address, {}


def _report(done: Done, service: str, overridden: bool, result: Result) -> None:
    if isinstance(result, Failure):
        done(http_outcomes.of_failure(result))
    else:
        done(chat_replies.classify(service, result, overridden=overridden))
