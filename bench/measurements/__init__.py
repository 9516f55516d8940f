"""Every measurement, by the name that runs it. Each one's docstring is its method."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from bench.figures import Figure
from bench.measurements import (
    campaign,
    channels,
    fairness,
    fan_out,
    footprint,
    huge,
    inbox,
    isolation,
    latency,
)
from bench.run import Run


class Measurement(NamedTuple):
    measure: Callable[[Run], Iterator[Figure]]
    programs: tuple[str, ...] = ()
    peer: str | None = None
    by_default: bool = True


MEASUREMENTS = {
    "sends": Measurement(inbox.single_sends, programs=("wrk",), peer="ntfy"),
    "apns": Measurement(fan_out.apns, peer="aioapns"),
    "webhooks": Measurement(fan_out.webhooks, peer="celery"),
    "fcm": Measurement(channels.fcm, peer="firebase-admin"),
    "webpush": Measurement(channels.webpush, peer="pywebpush"),
    "email": Measurement(channels.email, peer="aiosmtplib"),
    "inbox-rows": Measurement(inbox.rows, peer="django"),
    "inbox-read": Measurement(inbox.pages, programs=("wrk",), peer="ntfy"),
    "apns-slow": Measurement(fan_out.slow_apns, peer="aioapns"),
    "webhooks-slow": Measurement(fan_out.slow_webhooks, peer="celery"),
    "webhooks-hanging": Measurement(fan_out.hanging_webhooks, peer="celery"),
    "webhooks-origins": Measurement(fan_out.scattered_webhooks, peer="celery"),
    "accept": Measurement(latency.accept_during_fan_out),
    "idle": Measurement(footprint.idle),
    "import": Measurement(footprint.importing),
    "campaign": Measurement(campaign.overtaking),
    "outage": Measurement(campaign.outage),
    "provider-down": Measurement(isolation.provider_down),
    "tasks": Measurement(fairness.many_tasks),
    "post-to-push": Measurement(latency.post_to_push),
    "post-to-inbox": Measurement(latency.post_to_inbox),
    "storage": Measurement(footprint.stored_bytes),
    "huge": Measurement(huge.huge_posts, by_default=False),
}
