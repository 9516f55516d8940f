"""Strict stand-ins for providers, for tests, benchmarks and demos. They import nothing of the server."""

from tidings.simulator.apns import ApnsSimulator, Push
from tidings.simulator.background import running
from tidings.simulator.base import ANY, Answer, Simulator
from tidings.simulator.credentials import Credentials
from tidings.simulator.smtp import Mail, SmtpSimulator
from tidings.simulator.webhook import Call, WebhookSimulator

__all__ = [
    "ANY",
    "Answer",
    "ApnsSimulator",
    "Call",
    "Credentials",
    "Mail",
    "Push",
    "Simulator",
    "SmtpSimulator",
    "WebhookSimulator",
    "running",
]
