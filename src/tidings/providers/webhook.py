"""Signed POSTs to users' own URLs, as the Standard Webhooks specification describes them."""

import hmac
import time
from binascii import a2b_base64, b2a_base64
from datetime import UTC, datetime
from functools import partial
from typing import ClassVar

from msgspec.json import encode

from tidings.net.http import Failure, HttpClient, Result
from tidings.providers import http_outcomes
from tidings.providers.contract import ACCEPTED, Done, Message, Outcome, Provider, Recipient, Send, Verdict
from tidings.providers.environment import Environment
from tidings.settings import ProviderSettings


class Section(ProviderSettings, kw_only=True):
    SECRETS: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.endpoint is not None:
            raise ValueError("`endpoint` has no use here: each webhook device has its own URL")


class Webhook(Provider):
    channel = "webhook"
    platform = "webhook"
    default_concurrency = 2000

    def __init__(self, section: Section, environment: Environment) -> None:
        self._client = HttpClient(
            guard=environment.guard,
            concurrency=section.concurrency or self.default_concurrency,
            extra_roots=environment.extra_roots,
            timeout=environment.timeout,
        )

    def prepare(self, message: Message) -> Send:
        created = encode(datetime.fromtimestamp(message.created_at, UTC))
        before_user = b'{"type":"notification","timestamp":%b,"data":{"id":"%d","user":' % (
            created,
            message.id,
        )
        content = {"title": message.title, "body": message.body, "url": message.url, "data": message.data}
        after_user = b",%b}" % encode(content)[1:]
        post = self._client.post

        def send(recipient: Recipient, done: Done) -> None:
            body = before_user + encode(recipient.user) + after_user
            now = int(time.time())
            headers = [
                "Content-Type: application/json",
                f"webhook-id: {recipient.delivery}",
                f"webhook-timestamp: {now}",
            ]
            if recipient.secret:
                headers.append(f"webhook-signature: {sign(recipient.secret, recipient.delivery, now, body)}")
            post(recipient.address, headers, body, partial(_report, done))

        return send

    def origin(self, address: str) -> str:
        # A normalised URL always has a path, and escapes any `/` or `@` in its credentials.
        scheme, _, authority = address.split("/", 3)[:3]
        host = authority.rpartition("@")[2]
        if ":" in host and host[-1] != "]":
            return f"{scheme}//{host}"
        return f"{scheme}//{host}:{443 if scheme == 'https:' else 80}"

    async def close(self) -> None:
        self._client.close()


def sign(secret: str, webhook_id: str, timestamp: int, body: bytes) -> str:
    key = a2b_base64(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{webhook_id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + b2a_base64(digest, newline=False).decode()


def _report(done: Done, result: Result) -> None:
    if isinstance(result, Failure):
        done(http_outcomes.of_failure(result))
    elif result.status < 300:
        done(ACCEPTED)
    elif result.status == 410:
        done(Outcome(Verdict.GONE, "HTTP 410: the endpoint is gone"))
    elif result.status == 413:
        done(Outcome(Verdict.REJECTED, "HTTP 413: the body is too large for the endpoint"))
    elif result.status < 400:
        done(http_outcomes.try_later(result, f"HTTP {result.status}: redirects are not followed"))
    else:
        # A 4xx too: receivers answer 404 during a deploy and 401 until their secret is set.
        done(http_outcomes.try_later(result, f"HTTP {result.status}"))
