"""`tidings token` and `tidings invite`."""

import sys

from tidings.cli import options
from tidings.cli.connection import connect
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import cell, note, tell


def add_token(parser: Parser) -> None:
    parser.add_argument("user", metavar="USER")
    parser.add_argument("--expires-in", type=options.duration, metavar="TIME", help="default: 1h")
    parser.runs(_token)


def add_invite(parser: Parser) -> None:
    parser.add_argument("user", metavar="USER")
    parser.add_argument("--expires-in", type=options.duration, metavar="TIME", help="default: 7d")
    parser.flag("--qr", "print the QR code even if the output is no terminal")
    parser.runs(_invite)


def _token(arguments: Arguments) -> None:
    with connect(arguments) as client:
        token = client.create_token(arguments.user, expires_in=arguments.expires_in)
    # The token alone, so that a script can keep it.
    tell(arguments, token, token.token)
    if not arguments.json:
        note(f"It opens /v1/me as {token.user} until {cell(token.expires_at)}.")


def _invite(arguments: Arguments) -> None:
    with connect(arguments) as client:
        invite = client.create_invite(arguments.user, expires_in=arguments.expires_in)
    tell(arguments, invite, invite.url or invite.code)
    if arguments.json:
        return
    if invite.url is None:
        note("This is only the code. For a link, start the server with TIDINGS_PUBLIC_URL.")
    elif arguments.qr or sys.stdout.isatty():
        import segno  # Slow to import.

        segno.make_qr(invite.url).terminal(sys.stdout, compact=True)
    note(
        f"It works once, until {cell(invite.expires_at)}, and signs a device in as {arguments.user} for good."
    )
