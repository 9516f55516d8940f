"""Signed POSTs to users' own URLs, as the Standard Webhooks specification describes them."""

import hmac
import time
from binascii import a2b_base64, b2a_base64
from datetime import UTC, datetime
from functools import partial

from msgspec.json import decode, encode

from tidings.net.http import Failure, Result
from tidings.providers import http_outcomes, overrides
from tidings.providers.contract import ACCEPTED, Done, Message, Outcome, Recipient, Send, Verdict
from tidings.providers.origins import UrlProvider, UrlSection

Section = UrlSection


class Webhook(UrlProvider):
    channel = "webhook"
    platform = "webhook"
    default_concurrency = 2000

    def prepare(self, message: Message) -> Send:
        created = datetime.fromtimestamp(message.created_at, UTC)
        head = {"type": "notification", "timestamp": created}
        content = {"title": message.title, "body": message.body, "url": message.url, "data": message.data}
        before_user = b'%b,"data":{"id":"%d","user":' % (encode(head)[:-1], message.id)
        after_user = b",%b}" % encode(content)[1:]

        def send(recipient: Recipient, done: Done) -> None:
            body = before_user + encode(recipient.user) + after_user
            if message.overrides:
                body = encode(overrides.merge(decode(body), message.overrides))
            self.send_raw(recipient.address, recipient.secret, recipient.delivery, body, done)

        return send

    def send_raw(self, url: str, secret: str | None, webhook_id: str, body: bytes, done: Done) -> None:
        """Posts JSON as one attempt. During a rotation `secret` holds several, with spaces between."""
        now = int(time.time())
        headers = ["Content-Type: application/json", f"webhook-id: {webhook_id}", f"webhook-timestamp: {now}"]
        if secret:
            signatures = " ".join([sign(each, webhook_id, now, body) for each in secret.split()])
            headers.append(f"webhook-signature: {signatures}")
        self._client.post(url, headers, body, partial(_report, done))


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
