"""`tidings prices read`: one page, fetched from this machine or read from a file, with no server."""

from pathlib import Path

from tidings.cli.crawler import read_on_server
from tidings.cli.exits import Exit, Failure
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import State, answer, facts
from tidings.cli.price_options import money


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
        html, reached, charset = (
            (Path(arguments.file).read_bytes(), url, None) if arguments.file else _fetch(url)
        )
        reading = read_page(html, reached, selector=arguments.selector, charset=charset)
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


def _fetch(url: str) -> tuple[bytes, str, str | None]:
    import asyncio

    from tidings.prices.crawler import one_page

    try:
        return asyncio.run(one_page.fetch(url))
    except one_page.NotFetched as error:
        raise Failure(str(error)) from None
