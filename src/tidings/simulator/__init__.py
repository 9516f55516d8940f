"""Strict stand-ins for providers, for tests, benchmarks and demos. They import nothing of the server."""

from tidings.simulator.apns import ApnsSimulator, Push
from tidings.simulator.background import running
from tidings.simulator.base import ANY, Answer, Simulator
from tidings.simulator.chat import ChatSimulator, Post
from tidings.simulator.credentials import Credentials
from tidings.simulator.fcm import FcmPush, FcmSimulator
from tidings.simulator.onesignal import OneSignalPush, OneSignalSimulator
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
    "Credentials",
    "FcmPush",
    "FcmSimulator",
    "Mail",
    "OneSignalPush",
    "OneSignalSimulator",
    "Post",
    "Push",
    "Simulator",
    "Sms",
    "SmtpSimulator",
    "TwilioSimulator",
    "WebPushSimulator",
    "WebhookSimulator",
    "running",
]
