"""`tidings templates`."""

from tidings.cli.options import Parser


def add_templates(parser: Parser) -> None:
    pass
