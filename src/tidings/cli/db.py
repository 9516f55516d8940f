"""`tidings db`, which works on the database itself and not through a server."""

import os
import shlex
import signal
from argparse import ArgumentTypeError
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tidings.cli import options
from tidings.cli.exits import Exit, Failure
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import answer, cell, clean, counted, facts, note, table
from tidings.cli.progress import Update, progress_bar

if TYPE_CHECKING:
    from tidings.local.backups.backing_up import Backup
    from tidings.local.backups.restoring import Restored
    from tidings.settings import Settings


def add_db(parser: Parser) -> None:
    parser.epilog = "Run these where the server runs, as its user and with its variables."
    backup = parser.verb("backup", "Write the whole install to one file. The server may be running.")
    backup.add_argument("file", type=_path, metavar="FILE", help="or a folder, for a name with the time")
    backup.flag("--replace", "overwrite an earlier backup of this name")

    check = parser.verb("check", "Read a backup through, and say what it holds.")
    check.add_argument("file", type=_path, metavar="FILE")
    check.runs(_check, calls_server=False)

    restore = parser.verb("restore", "Load a backup into either database. Sending starts paused.")
    restore.add_argument("file", type=_path, metavar="FILE")
    restore.flag("--replace", "overwrite what the database holds")
    restore.flag("--exact", "with --replace: keep none of the revocations, opt-outs and links made since")
    restore.flag("--sign-out", "end every user token")

    copy = parser.verb("copy", "Move a stopped install from SQLite to an empty PostgreSQL database.")
    copy.add_argument("--to", type=options.filled, metavar="URL", help="default: TIDINGS_DATABASE_URL")
    copy.add_argument("--to-data", type=_path, metavar="DIR", help="a new folder for the secret and the key")

    for verb, handler in ((backup, _back_up), (restore, _restore), (copy, _copy)):
        verb.add_argument("--data", type=_path, metavar="DIR", help="the data folder (default: tidings-data)")
        verb.takes_settings()
        verb.runs(handler, calls_server=False)


def _path(text: str) -> str:
    # A database's URL, given by mistake, must not be repeated with its password.
    if "://" in text:
        raise ArgumentTypeError("must be a path; the database's URL goes in TIDINGS_DATABASE_URL")
    if text == "-":
        raise ArgumentTypeError("must be a path, since a backup cannot be piped")
    return options.filled(text)


def _back_up(arguments: Arguments) -> None:
    from tidings.local.backups import backing_up

    with _working() as report:
        backup = backing_up.back_up(
            _settings(arguments), Path(arguments.file), report, replace=arguments.replace
        )
    _show_backup(arguments, backup)


def _check(arguments: Arguments) -> None:
    from tidings.local.backups import backing_up

    with _working() as report:
        backup = backing_up.check(Path(arguments.file), report)
    _show_backup(arguments, backup)


def _show_backup(arguments: Arguments, backup: "Backup") -> None:
    held = [
        name for name, has in (("secret", backup.has_secret), ("operator key", backup.has_api_key)) if has
    ]
    lines = facts(
        ("Backup", backup.file),
        ("Taken", backup.taken_at),
        ("Size", f"{counted(backup.rows, 'row')} in {backup.bytes / 1e6:,.1f} MB, at format {backup.format}"),
        ("Also holds", held),
    )
    answer(arguments, backup, *lines)
    if not backup.has_secret:
        note("It does not hold the secret. Keep the server's TIDINGS_SECRET: a restore needs it.")
    if backup.moved_to:
        note(f"This install has moved to the {backup.moved_to}. Set TIDINGS_DATABASE_URL to back that up.")
    _note_left_out(backup.left_out)


def _restore(arguments: Arguments) -> None:
    from tidings.local.backups import restoring

    choices = options.chosen(arguments, "replace", "exact", "sign_out")
    with _working() as report:
        restored = restoring.restore(_settings(arguments), Path(arguments.file), report, **choices)
    answer(arguments, restored, *map(clean, _what_follows(restored)))


def _what_follows(restored: "Restored") -> Iterator[str]:
    yield f"Restored {counted(restored.rows, 'row')} of {cell(restored.taken_at)} to the {restored.database}."
    if kept := restored.salvaged:
        yield (
            f"Kept from the database that it replaced: {counted(kept.revoked_keys, 'revoked key')}, "
            f"{counted(kept.ended_tokens, 'ended token')}, {counted(kept.passwords, 'new password')}, "
            f"{counted(kept.suppressions, 'suppression')} and {counted(kept.links, 'short link')}."
        )
        if erased := kept.erased_users:
            yield f"Erased since, and now back: {counted(len(erased), 'user')}. To erase again:"
            for each in erased:
                yield f"  tidings users erase --app {shlex.quote(each.app)} -- {shlex.quote(each.user)}"
    else:
        yield "Keys that were revoked since work again, and erasures and opt-outs since are undone."
    if restored.signed_out is not None:
        yield f"Ended {counted(restored.signed_out, 'user token')}."
    yield ""
    yield "Sending is paused: what was pending then may have gone out since. Start the server, look at"
    yield "`tidings queues`, cancel what should not go, and then:"
    for app in restored.paused_apps:
        yield f"  tidings queues resume --app {shlex.quote(app)}"
    if restored.earlier_brakes:
        yield "That also lifts these brakes, which were on when the backup was taken:"
        for brake in restored.earlier_brakes:
            yield f"  app {brake.app}, task {brake.task or 'any'}, provider {brake.provider or 'any'}"


def _copy(arguments: Arguments) -> None:
    from tidings.local.backups import copying

    with _working() as report:
        old = _settings(arguments, database_url=arguments.to)
        if not old.database_url:
            raise Failure("Name the PostgreSQL database in TIDINGS_DATABASE_URL, or with --to.", Exit.USAGE)
        new = _settings(arguments, database_url=arguments.to, data=arguments.to_data or old.data)
        copied = copying.copy(old, new, report)
    rows = [
        (name, tally.rows, f"{tally.checksum:014x}") for name, tally in copied.tables.items() if tally.rows
    ]
    sentences = [
        f"Copied {counted(copied.rows, 'row')} to the {copied.target}. Every count and checksum agrees.",
        f"The {copied.source} is closed. Start the server with TIDINGS_DATABASE_URL set.",
    ]
    if copied.files:
        sentences.append(f"Keep {' and '.join(copied.files)}.")
        sentences.append("A node on another machine needs the same TIDINGS_SECRET and TIDINGS_API_KEY.")
    if copied.paused:
        sentences.append("This source was copied before, so sending starts paused, as after a restore.")
    answer(arguments, copied, *table(["table", "rows", "checksum"], rows), "", *map(clean, sentences))
    _note_left_out(copied.left_out)


def _note_left_out(tables: list[str]) -> None:
    if tables:
        note(f"Left out, since Tidings did not make them: {', '.join(tables)}.")


def _settings(arguments: Arguments, **flags: object) -> "Settings":
    from tidings import settings

    given = {"data": arguments.data, "config": options.settings_file(arguments.config)}
    return settings.load(given | flags, os.environ)


@contextmanager
def _working() -> Iterator[Update]:
    from tidings.errors import TidingsError

    # So that a stop by a supervisor clears up as Ctrl-C does.
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as report:
            yield report
    except TidingsError as error:
        raise Failure(error.detail) from None
    finally:
        signal.signal(signal.SIGTERM, usual)
