"""`tidings shorten`."""

from tidings.cli.options import Parser


def add_shorten(parser: Parser) -> None:
    pass


def add_links(parser: Parser) -> None:
    pass
