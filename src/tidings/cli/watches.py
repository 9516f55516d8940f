"""`tidings watch`."""

from tidings.cli.options import Parser


def add_watch(parser: Parser) -> None:
    pass


def add_watches(parser: Parser) -> None:
    pass
