"""`tidings prices hosts`, and `tidings prices read --server`."""

from typing import TYPE_CHECKING

from tidings.cli.connection import connect
from tidings.cli.exits import Exit
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import State, answer, facts, show_list, span, table

if TYPE_CHECKING:
    from tidings.client.crawler_models import CrawledHost


def add_hosts(parser: Parser) -> None:
    parser.limited().runs(_hosts)


def read_on_server(arguments: Arguments) -> Exit:
    with connect(arguments) as client:
        read = client.read_price(arguments.url)
    priced = read.price is not None
    doubt = "no: a watch alerts on it only once it is confirmed"
    lines = facts(
        ("URL", read.url),
        ("State", State(read.state)),
        ("Title", read.title),
        ("Price", f"{read.price:f} {read.currency or '(no currency is shown)'}" if priced else None),
        ("In stock", read.available),
        ("Read from", read.source),
        ("Confident", (read.confident or doubt) if read.state == "ok" else None),
        ("Reason", read.reason),
    )
    answer(arguments, read, *lines)
    return Exit.OK if read.state == "ok" else Exit.INCOMPLETE


def _hosts(arguments: Arguments) -> None:
    with connect(arguments) as client:
        show_list(arguments, client.crawled_hosts, _layout, "No host is being crawled.")


def _layout(hosts: list["CrawledHost"]) -> list[str]:
    zoned = any(host.zone != "default" for host in hosts)
    return table(
        (
            "Host",
            "Zone",
            "State",
            "Products",
            "Due",
            "Stale by",
            "Rate",
            "Last read",
            "Rests until",
            "Reason",
        ),
        (
            (
                *(h.host, h.zone if zoned else None, State(h.state), h.products, h.due, span(h.staleness)),
                *(h.rate, h.read_at, h.resting_until, h.reason),
            )
            for h in hosts
        ),
        wrap=True,
    )
