"""One of each simulated service, and addresses on them."""

import hashlib
import uuid
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from tidings import simulator

CHAT_SERVICES = ("slack", "discord", "telegram", "teams", "ntfy")
DEVICES = ("apns", "fcm", "webpush", "onesignal", "webhook", *CHAT_SERVICES)


class Outside:
    def __init__(self, credentials: simulator.Credentials) -> None:
        self.apns = simulator.ApnsSimulator(credentials)
        self.fcm = simulator.FcmSimulator(credentials)
        self.webpush = simulator.WebPushSimulator(credentials)
        self.onesignal = simulator.OneSignalSimulator()
        self.smtp = simulator.SmtpSimulator()
        self.twilio = simulator.TwilioSimulator()
        self.webhook = simulator.WebhookSimulator()
        self.chat = simulator.ChatSimulator()
        self.shop = simulator.ShopSimulator()
        # A chat message names no delivery, so only its room tells whose it is.
        self.owners: dict[str, str] = {}

    def all(self) -> dict[str, simulator.Simulator[Any]]:
        return {name: each for name, each in vars(self).items() if isinstance(each, simulator.Simulator)}

    def carriers(self) -> dict[str, simulator.Simulator[Any]]:
        """Those that messages arrive at."""
        return {name: each for name, each in self.all().items() if each is not self.shop}

    def serving(self) -> AbstractContextManager[object]:
        return simulator.running(*self.all().values())

    def sections(self) -> dict[str, dict[str, Any]]:
        """The providers that are not built in, as the API takes them."""
        apns = self.apns.section
        apns["key"] = Path(apns.pop("key_file")).read_text()
        return {
            "apns": apns,
            "fcm": self.fcm.section | {"ramp_up": 0},
            "onesignal": self.onesignal.section,
            "smtp": self.smtp.section,
            "twilio": self.twilio.section,
        }

    def device(self, user: str, kind: str) -> dict[str, Any]:
        """The fields that register this user's device of that kind."""
        token = hashlib.sha256(user.encode()).hexdigest()
        room = token[:16]
        if kind in ("apns", "fcm"):
            return {"platform": kind, "token": token}
        if kind == "onesignal":
            return {"platform": kind, "token": str(uuid.UUID(token[:32], version=4))}
        if kind == "webpush":
            return {"platform": kind, **self.webpush.subscribe(f"/{room}")}
        if kind == "webhook":
            return {"platform": kind, "url": self.webhook.url(f"/{room}")}
        if kind not in CHAT_SERVICES:
            raise ValueError(f"There is no device {kind!r}. Choose from {', '.join(DEVICES)}.")
        self.owners[room] = user
        return self.chat.device(f"{kind}/{room}")
