"""The doctor's look at the public URL."""

import time
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz

import httpx

from tidings.deliveries.ids import DeliveryIds
from tidings.local.findings import Finding
from tidings.net import trust
from tidings.settings import Settings
from tidings.signing import Signer

_CHECK = "public URL"


def findings(
    chosen: Settings, secret: str | None, leads: dict[str, float], *, running: bool
) -> Iterator[Finding]:
    """Adds to `leads` how far the `Date` of the answer is ahead of our clock."""
    if (url := chosen.public_url) is None:
        detail = "It is not set, so email to a topic is refused, and Twilio sends no receipts."
        yield Finding("warning", _CHECK, detail, "Set TIDINGS_PUBLIC_URL to this server's outside address.")
        return
    if not url.startswith("https://"):
        detail = f"{url} is not https, which one-click unsubscribe needs."
        yield Finding("warning", _CHECK, detail, "Put a proxy with TLS in front, and name its address.")
    if not running:
        yield Finding("skipped", _CHECK, f"{url} is tried only while the server runs.")
        return
    fix = "Check its DNS name and certificate, and that the proxy passes every path on to this server."
    try:
        with httpx.Client(verify=trust.tls_context(trust.extra_roots(chosen)), trust_env=False) as http:
            health = http.get(f"{url}/healthz")
            if date := parsedate_tz(health.headers.get("date", "")):
                leads["the public URL"] = mktime_tz(date) - time.time()
            if health.status_code != 200 or b'"status":"ok"' not in health.content:
                detail = f"{url}/healthz answers {health.status_code}, and not as Tidings does."
                yield Finding("problem", _CHECK, detail, fix)
            elif secret and (status := _report_on_nothing(http, url, secret)) != 204:
                detail = f"{url} leads to another Tidings, or refuses receipts: one got a {status}."
                yield Finding("problem", _CHECK, detail, fix)
            else:
                yield Finding("ok", _CHECK, f"{url} reaches {'this' if secret else 'a Tidings'} server.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        yield Finding("problem", _CHECK, f"No answer from {url}/healthz: {str(error) or 'timed out'}.", fix)


def _report_on_nothing(http: httpx.Client, url: str, secret: str) -> int:
    """Every Tidings has the same /healthz. Only ours takes this signature, and no key need be shown."""
    no_delivery = DeliveryIds(Signer(secret)).make(0, 1, 1)
    return http.post(f"{url}/v1/receipts", json={"delivery": no_delivery, "event": "delivered"}).status_code
