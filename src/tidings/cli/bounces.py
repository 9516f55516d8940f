"""`tidings bounces`: hands the mail that came to the return path to the server, which reads it."""

import os
import ssl
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tidings.cli import mailboxes, options, prompts
from tidings.cli.connection import connect
from tidings.cli.exits import Exit, Failure
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import counted, note, tell
from tidings.client import Invalid, Tidings, TidingsError

# Not TIDINGS_*: a server with the same environment would refuse that as an unknown setting.
_PASSWORD = "IMAP_PASSWORD"
# A report comes first in its mail, so all that this cuts off is a returned attachment.
_MOST_BYTES = 16 << 20


@dataclass
class _Tally:
    mails: int = 0
    reports: int = 0
    applied: int = 0
    refused: int = 0

    def hand_in(self, client: Tidings, mail: bytes, label: str) -> bool:
        self.mails += 1
        try:
            taken = client.report_mail(mail[:_MOST_BYTES])
        except Invalid as error:
            self.refused += 1
            note(f"{label}: {error}")
            return False
        self.reports += taken.reports
        self.applied += taken.applied
        return True

    def hand_in_all(self, client: Tidings, stream: IO[bytes], name: str) -> None:
        for place, mail in enumerate(mailboxes.split(stream), 1):
            self.hand_in(client, mail, f"Mail {place} of {name}")

    def show(self, arguments: Arguments) -> Exit:
        sentence = f"Read {counted(self.mails, 'mail')}: {counted(self.reports, 'report')}"
        sentence += f", {self.applied:,} for a known delivery." if self.reports else "."
        tell(arguments, self, sentence + f" Refused: {self.refused:,}." * bool(self.refused))
        return Exit.INCOMPLETE if self.refused else Exit.OK


def add_bounces(parser: Parser) -> None:
    parser.usage = "tidings bounces [FILE... | --imap HOST --user NAME] [options]"
    parser.epilog = "Reading stdin, it exits 75 if the server cannot take mail, so that an MTA tries again."
    parser.add_argument("files", nargs="*", metavar="FILE", help="a mail or an mbox (default: stdin)")
    imap = parser.add_argument_group(f"IMAP (the password comes from {_PASSWORD}, or is asked for)")
    add = imap.add_argument
    add("--imap", type=options.filled, metavar="HOST", help="read the unseen mail there")
    add("--port", type=options.count, help="default: 993, or 143 unless --tls is tls")
    add("--tls", choices=("tls", "starttls", "none"), default="tls", help="default: tls")
    add("--ca-file", metavar="FILE", help="the roots to trust, in place of the system's")
    add("--user", metavar="NAME")
    add("--folder", default="INBOX", metavar="NAME", help="default: INBOX")
    add("--every", type=options.duration, metavar="TIME", help="keep looking, such as every 5m")
    parser.runs(_bounces)


def _bounces(arguments: Arguments) -> Exit:
    if arguments.imap:
        return _from_imap(arguments)
    if arguments.user or arguments.every is not None:
        raise Failure("--user and --every go with --imap.", Exit.USAGE)
    return _from_files(arguments) if arguments.files not in ([], ["-"]) else _from_stdin(arguments)


def _from_stdin(arguments: Arguments) -> Exit:
    if sys.stdin.isatty():
        raise Failure("Pipe a mail in, name files, or add --imap. See `tidings bounces --help`.", Exit.USAGE)
    tally = _Tally()
    try:
        with connect(arguments) as client:
            tally.hand_in_all(client, sys.stdin.buffer, "stdin")
    except (TidingsError, Failure) as error:
        # A wrong key too: on any other code the MTA would drop the mail, which is not at fault.
        failure = Failure.of(error)
        raise Failure(failure.detail, Exit.TRY_LATER, failure.code) from None
    return tally.show(arguments)


def _from_files(arguments: Arguments) -> Exit:
    tally = _Tally()
    with connect(arguments) as client:
        for name in arguments.files:
            try:
                with Path(name).open("rb") as file:
                    tally.hand_in_all(client, file, name)
            except OSError as error:
                raise Failure(f"Cannot read {name}: {error.strerror}.") from None
    return tally.show(arguments)


def _from_imap(arguments: Arguments) -> Exit:
    account = _account(arguments)
    refused: set[tuple[str, str]] = set()
    with connect(arguments) as client:
        if arguments.every is None:
            return _one_pass(client, account, refused).show(arguments)
        note(f"Watching {account.folder} on {account.host}. Ctrl-C stops.")
        while True:
            try:
                if (tally := _one_pass(client, account, refused)).mails:
                    tally.show(arguments)
            except (TidingsError, Failure) as error:
                if (failure := Failure.of(error)).exit is not Exit.UNAVAILABLE:
                    raise
                note(f"{failure.detail} Trying again later.")
            time.sleep(arguments.every)


def _one_pass(client: Tidings, account: mailboxes.Account, refused: set[tuple[str, str]]) -> _Tally:
    """A mail that the server refuses stays unseen, for a person to look at, and is not offered again."""
    tally = _Tally()
    with mailboxes.opened(account) as folder:
        for uid in folder.unseen():
            if (folder.generation, uid) in refused or (mail := folder.peek(uid)) is None:
                continue
            if tally.hand_in(client, mail, f"Mail with UID {uid}"):
                folder.mark_seen(uid)
            else:
                refused.add((folder.generation, uid))
    return tally


def _account(arguments: Arguments) -> mailboxes.Account:
    if arguments.files or not arguments.user:
        raise Failure("--imap needs --user, and takes no files.", Exit.USAGE)
    port = arguments.port or (993 if arguments.tls == "tls" else 143)
    if port > 65_535 or arguments.every == 0:
        raise Failure("--port must be at most 65535, and --every more than 0.", Exit.USAGE)
    try:
        context = ssl.create_default_context(cafile=arguments.ca_file)
    except OSError as error:
        raise Failure(f"Cannot use {arguments.ca_file} as --ca-file: {error.strerror}.") from None
    if not (password := os.environ.get(_PASSWORD)):
        if not sys.stdin.isatty():
            raise Failure(f"There is no terminal to ask on, so set {_PASSWORD}.", Exit.USAGE)
        password = prompts.ask_secret(f"Password of {arguments.user}")
    return mailboxes.Account(
        arguments.imap, port, arguments.tls, context, arguments.user, password, arguments.folder
    )
