"""`tidings suppressions`."""

from functools import partial

from tidings.cli import options
from tidings.cli.connection import connect
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import show_list, table, tell
from tidings.client.models import Suppression


def add_suppressions(parser: Parser) -> None:
    listing = parser.verb("list", "List the addresses that are not sent to.", default=True)
    listing.add_argument("--address", type=options.filled, help="look up one")
    listing.limited().runs(_list)
    add = parser.verb("add", "Stop all sending to an email address or a phone number.")
    add.add_argument("address", metavar="ADDRESS")
    add.runs(_add)
    lift = parser.verb("lift", "Lift an address's bounces, complaints and STOP.")
    lift.add_argument("address", metavar="ADDRESS")
    lift.flag("--unsubscribes", "also lift its opt-outs from topics and categories")
    lift.runs(_lift)


def _list(arguments: Arguments) -> None:
    def layout(entries: list[Suppression]) -> list[str]:
        rows = (
            [e.address or "(erased)", e.scope, e.topic or e.category, e.created_at, e.reason] for e in entries
        )
        return table(["address", "scope", "of", "since", "reason"], rows, wrap=True)

    nothing = f"{arguments.address} is not suppressed." if arguments.address else "No address is suppressed."
    with connect(arguments) as client:
        show_list(arguments, partial(client.suppressions, address=arguments.address), layout, nothing)


def _add(arguments: Arguments) -> None:
    with connect(arguments) as client:
        client.suppress(arguments.address)
    tell(arguments, {"suppressed": arguments.address}, f"Nothing more is sent to {arguments.address}.")


def _lift(arguments: Arguments) -> None:
    with connect(arguments) as client:
        client.lift_suppression(arguments.address, unsubscribes=arguments.unsubscribes)
    tell(arguments, {"lifted": arguments.address}, f"Lifted the suppression of {arguments.address}.")
