"""`tidings relay`: forwards an application's outbox, and looks after the rows that were rejected."""

import os
import select
import signal
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from tidings.cli import options
from tidings.cli.connection import connect
from tidings.cli.exits import Exit, Failure
from tidings.cli.options import Arguments, Handler, Parser
from tidings.cli.output import counted, note, show_list, table, tell
from tidings.client.outbox import DEFAULT_TABLE, Outbox
from tidings.client.outbox_store import OutboxStore, Row
from tidings.client.relay import Relay


def add_relay(parser: Parser) -> None:
    def verb(name: str, summary: str, handler: Handler) -> Parser:
        added = parser.verb(name, summary, default=name == "run")
        added.add_argument(
            "--database",
            default=os.environ.get("OUTBOX_DATABASE_URL"),
            help="an SQLite file or a postgresql:// URL (default: OUTBOX_DATABASE_URL)",
        )
        added.add_argument("--table", default=DEFAULT_TABLE, help=f"default: {DEFAULT_TABLE}")
        return added.runs(handler, calls_server=name == "run")

    verb("run", "Forward rows as they commit.", _run).flag("--once", "forward what is there, and exit")
    verb("init", "Make the table.", _init)
    verb("rejected", "List the rows that the server rejected, and why.", _rejected).limited()
    requeue = verb("requeue", "Put rejected rows back in line.", _requeue)
    requeue.add_argument("ids", nargs="*", type=options.count, metavar="ID")
    requeue.flag("--all", "every rejected row")
    discard = verb("discard", "Delete rejected rows.", _discard)
    discard.add_argument("ids", nargs="+", type=options.count, metavar="ID")


def _store(arguments: Arguments) -> closing[OutboxStore]:
    if not arguments.database:
        raise Failure("Name the application's database, with --database or OUTBOX_DATABASE_URL.", Exit.USAGE)
    return closing(OutboxStore(arguments.database, Outbox(arguments.table)))


def _run(arguments: Arguments) -> Exit:
    with _store(arguments) as store, connect(arguments, retries=2 if arguments.once else 0) as client:
        if arguments.once:
            return _once(arguments, Relay(client, store, _note_rejection))
        # A database that is wrong from the start is a mistake to report, not an outage to sit out.
        waiting = store.count_waiting()
        sleep = _sleep_until_signalled()
        _log(arguments, "started", {"table": arguments.table, "server": client.url, "waiting": waiting})
        relay = Relay(client, store, partial(_log, arguments))
        relay.run(sleep)
        _log(arguments, "stopped", vars(relay.tally))
    return Exit.OK


def _once(arguments: Arguments, relay: Relay) -> Exit:
    while relay.step():
        pass
    tally, waiting = relay.tally, relay.store.count_waiting()
    sentence = (
        f"Forwarded {counted(tally.forwarded, 'row')}; {tally.rejected:,} rejected, {waiting:,} waiting."
    )
    tell(arguments, vars(tally) | {"waiting": waiting}, sentence)
    return Exit.INCOMPLETE if tally.rejected or waiting else Exit.OK


def _note_rejection(event: str, fields: dict[str, Any]) -> None:
    if event == "rejected":
        note(f"Row {fields['id']} was rejected: {fields['reason']}")


def _log(arguments: Arguments, event: str, fields: dict[str, Any]) -> None:
    at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    details = " ".join(f"{name}={value}" for name, value in fields.items())
    tell(arguments, {"at": at, "event": event, **fields}, f"{at} {event} {details}")


def _sleep_until_signalled() -> Callable[[float], bool]:
    """Gives a sleep that is true from the first SIGTERM or SIGINT on. A second signal ends the process."""
    woken, wake = os.pipe()

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        os.write(wake, b".")

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    return lambda seconds: bool(select.select([woken], [], [], min(seconds, 3600))[0])


def _init(arguments: Arguments) -> None:
    with _store(arguments) as store:
        store.create_table()
    tell(arguments, {"table": arguments.table}, f"The table {arguments.table} is ready.")


def _rejected(arguments: Arguments) -> None:
    def layout(rows: list[Row]) -> list[str]:
        cells = ([str(row.id), row.kind, row.created_at[:19], row.rejection] for row in rows)
        return table(["id", "kind", "written", "reason"], cells, wrap=True)

    with _store(arguments) as store:
        show_list(arguments, lambda limit: iter(store.rejected(limit)), layout, "No row is rejected.")


def _requeue(arguments: Arguments) -> Exit:
    if bool(arguments.ids) == arguments.all:
        raise Failure("Give either the ids of rows or --all.", Exit.USAGE)
    with _store(arguments) as store:
        return _report(arguments, "requeued", store.requeue(arguments.ids or None))


def _discard(arguments: Arguments) -> Exit:
    with _store(arguments) as store:
        return _report(arguments, "discarded", store.discard(arguments.ids))


def _report(arguments: Arguments, action: str, found: list[int]) -> Exit:
    tell(arguments, {action: found}, f"{action.capitalize()} {counted(len(found), 'row')}.")
    if missing := sorted(set(arguments.ids).difference(found)):
        note(f"Not among the rejected rows: {', '.join(map(str, missing))}.")
    return Exit.INCOMPLETE if missing else Exit.OK
