"""`tidings preferences`."""

from tidings.cli.options import Parser


def add_preferences(parser: Parser) -> None:
    pass


def add_categories(parser: Parser) -> None:
    pass
