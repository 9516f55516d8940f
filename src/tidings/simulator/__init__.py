"""Strict stand-ins for providers and a shop, for tests and demos. They import nothing of the server."""

from tidings.simulator.apns import ApnsSimulator, Push
from tidings.simulator.background import running
from tidings.simulator.base import ANY, Answer, Simulator
from tidings.simulator.chat import ChatSimulator, Post
from tidings.simulator.content import Content
from tidings.simulator.credentials import Credentials
from tidings.simulator.fcm import FcmPush, FcmSimulator
from tidings.simulator.keepa import KeepaSimulator, Listing
from tidings.simulator.onesignal import OneSignalPush, OneSignalSimulator
from tidings.simulator.shop import Item, ShopSimulator
from tidings.simulator.smtp import Mail, SmtpSimulator
from tidings.simulator.twilio import Sms, TwilioSimulator
from tidings.simulator.webhook import Call, WebhookSimulator
from tidings.simulator.webpush import Browser, BrowserPush, WebPushSimulator

__all__ = [
    "ANY",
    "Answer",
    "ApnsSimulator",
    "Browser",
    "BrowserPush",
    "Call",
    "ChatSimulator",
    "Content",
    "Credentials",
    "FcmPush",
    "FcmSimulator",
    "Item",
    "KeepaSimulator",
    "Listing",
    "Mail",
    "OneSignalPush",
    "OneSignalSimulator",
    "Post",
    "Push",
    "ShopSimulator",
    "Simulator",
    "Sms",
    "SmtpSimulator",
    "TwilioSimulator",
    "WebPushSimulator",
    "WebhookSimulator",
    "running",
]
