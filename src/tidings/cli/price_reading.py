"""`tidings prices read`: one page, fetched from this machine or read from a file, with no server."""

import time
from pathlib import Path

import httpx

from tidings.cli.crawler import read_on_server
from tidings.cli.exits import Exit, Failure
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import State, answer, facts
from tidings.cli.price_options import money

_AGENT = "Tidings (one page, read on request)"
_MAX_BYTES = 10 << 20
_SECONDS = 30


def add_read(parser: Parser) -> None:
    parser.add_argument("url", metavar="URL")
    parser.add_argument("--file", metavar="FILE", help="a saved copy of the page, so that nothing is fetched")
    parser.add_argument("--selector", metavar="CSS", help="where the price is, as in [crawler.hosts]")
    about = "have the server's crawler read it, with its own settings and sources"
    parser.add_argument("--server", nargs="?", const="", metavar="URL", help=about)
    parser.set_defaults(app=None, data=None, config=None)
    parser.runs(_read, calls_server=False)


def _read(arguments: Arguments) -> Exit:
    if arguments.server is not None:
        if arguments.file or arguments.selector:
            raise Failure("--server cannot go with --file or --selector.", Exit.USAGE)
        return read_on_server(arguments)
    from tidings.prices import read_page, urls

    try:
        url = urls.canonical("URL", arguments.url)
        html, charset = (Path(arguments.file).read_bytes(), None) if arguments.file else _fetch(url)
        reading = read_page(html, url, selector=arguments.selector, charset=charset)
    except ValueError as error:
        raise Failure(f"{str(error).rstrip('.')}.", Exit.USAGE) from None
    sure = "yes" if reading.confident else "no, so a watch alerts only once it is confirmed"
    lines = facts(
        ("Title", reading.title),
        ("URL", url),
        ("State", State(reading.state)),
        ("Price", money(reading.amount, reading.currency)),
        ("In stock", reading.available),
        ("Why" if reading.amount is None else "Read from", reading.source),
        ("Confident", None if reading.amount is None else sure),
    )
    answer(arguments, reading, *lines)
    return Exit.OK if reading.state == "ok" else Exit.INCOMPLETE


def _fetch(url: str) -> tuple[bytes, str | None]:
    from protego import Protego

    with httpx.Client(headers={"User-Agent": _AGENT}, timeout=_SECONDS, follow_redirects=True) as client:
        robots, rules = _get(client, str(httpx.URL(url).join("/robots.txt")))
        if robots.is_success and not Protego.parse(rules.decode(errors="replace")).can_fetch(url, "Tidings"):
            raise Failure("The shop's robots.txt forbids this page, so it cannot be watched.")
        response, html = _get(client, url)
    if not response.is_success:
        raise Failure(f"The shop answered {response.status_code} {response.reason_phrase}.")
    return html, response.charset_encoding


def _get(client: httpx.Client, url: str) -> tuple[httpx.Response, bytes]:
    body, deadline = bytearray(), time.monotonic() + _SECONDS
    try:
        with client.stream("GET", url) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _MAX_BYTES or time.monotonic() > deadline:
                    raise Failure(f"The page is past its limit of {_MAX_BYTES >> 20} MB or {_SECONDS} s.")
    except httpx.HTTPError as error:
        raise Failure(f"Cannot fetch {url}: {str(error).rstrip('.') or type(error).__name__}.") from None
    return response, bytes(body)
