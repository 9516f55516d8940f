"""`tidings demo`."""

import signal
import time
from typing import TYPE_CHECKING

from tidings.cli import options
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import note, say, tell

if TYPE_CHECKING:
    from tidings.testing import Message, SandboxApp

_USERS = {
    "reader-1": ("apns", "webpush", "slack"),
    "reader-2": ("fcm", "discord", "telegram"),
    "reader-3": ("onesignal", "webhook", "teams", "ntfy"),
}
_LOOK_SECONDS = 0.25
_LONGEST_TEXT = 100


def add_demo(parser: Parser) -> None:
    parser.epilog = "The providers are simulated on this machine, and all data is removed at the end."
    parser.add_argument("--port", type=options.count, help="default: a free one")
    parser.flag("--once", "exit after the first round")
    parser.runs(_demo, calls_server=False)


def _demo(arguments: Arguments) -> None:
    from tidings.testing import Sandbox

    # As on Ctrl-C, so that the server and its folder go too.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    note("Starting a throw-away server with simulated providers.")
    with Sandbox(port=arguments.port) as sandbox, sandbox.app("default") as app:
        _first_round(arguments, app)
        if arguments.once:
            return
        try:
            _invite(arguments, sandbox.url, sandbox.key)
            while True:
                time.sleep(_LOOK_SECONDS)
                _show(arguments, app.arrivals.catch_up())
        except KeyboardInterrupt:
            note(" Stopping. Nothing is kept.")


def _first_round(arguments: Arguments, app: "SandboxApp") -> None:
    def show(heading: str) -> None:
        if not arguments.json:
            print()
            say(heading)
        _show(arguments, app.sent())
        app.clear()

    app.timeout = 60
    for user, devices in _USERS.items():
        app.add_user(user, email=f"{user}@example.com", devices=devices)
    app.client.subscribe_many("news", list(_USERS))

    app.client.send(to={"topics": ["news"]}, title="We are live", body="Come and see.")
    show("One send to the topic `news` reaches every device of its three subscribers:")
    app.client.send(
        to={"users": ["reader-1"]},
        channels=["email"],
        title="Your receipt",
        body="Thank you for order 1042.",
        attachments=[{"filename": "receipt.txt", "content": b"Order 1042: paid\n"}],
    )
    app.client.send(to={"users": ["reader-2"]}, channels=["sms"], body="Your parcel arrives today.")
    show("Email and SMS go when a send names them:")

    shop = app.simulators.shop
    watch = app.client.watch("reader-1", shop.sell("/lamp", "59.00"), target_price="50")
    app.wait_for_price(watch.product, "59.00")
    shop.sell("/lamp", "47.50")
    app.wait_for("reader-1", "inbox")
    show("reader-1 watches a lamp for 50 or less, and the shop lowers it from 59.00 to 47.50:")


def _invite(arguments: Arguments, url: str, key: str) -> None:
    if arguments.json:
        tell(arguments, {"url": url, "key": key}, "")
        return
    print(
        f"\nServing on {url}, with the API's reference at {url}/docs\n"
        "Send something from another terminal:\n\n"
        f"  export TIDINGS_URL={url} TIDINGS_API_KEY={key}\n"
        "  tidings send --user reader-1 --channel inbox,push,email,sms Hello\n\n"
        "What arrives is shown here. Ctrl-C stops.\n",
        flush=True,
    )


def _show(arguments: Arguments, arrived: list["Message"]) -> None:
    for message in arrived:
        text = " · ".join(filter(None, f"{message.title or ''}\n{message.body or ''}".splitlines()))
        text = text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
        files = "".join(f" [{name}]" for name in message.attachments)
        service = "" if message.service == message.channel else message.service
        line = f"  {message.channel:8}{service:10} {message.user or message.address or '-':9} {text}{files}"
        names = ("channel", "service", "user", "address", "title", "body")
        tell(arguments, {name: getattr(message, name) for name in names}, line)
