"""`tidings prices`."""

from tidings.cli.options import Parser


def add_prices(parser: Parser) -> None:
    pass
