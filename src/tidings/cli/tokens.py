"""`tidings token`."""

from tidings.cli.options import Parser


def add_token(parser: Parser) -> None:
    pass
