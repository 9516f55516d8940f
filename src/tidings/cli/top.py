"""`tidings top`: queues, providers and running sends on one live screen."""

import os
import select
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from tidings.cli import layouts, options
from tidings.cli.connection import connect
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import State, answer, clean, counted, span, table
from tidings.client import Busy, ConnectionFailed, Tidings
from tidings.client.models import Brake, Lane, Notification, Provider

_SENDS_SHOWN = 6
_SHORTEST_INTERVAL = 0.1


class Snapshot(Struct):
    lanes: list[Lane]
    brakes: list[Brake]
    providers: list[Provider]
    notifications: list[Notification]


def add_top(parser: Parser) -> None:
    parser.epilog = "Without a terminal, or with --json, it prints once."
    parser.add_argument("--interval", type=options.duration, default=1, metavar="TIME", help="default: 1s")
    parser.flag("--once", "print once, and exit")
    parser.runs(_top)


def _top(arguments: Arguments) -> None:
    with connect(arguments) as client:
        first = _look(client)
        if arguments.once or arguments.json or not sys.stdout.isatty():
            answer(arguments, first, *_layout(first, {}))
            return
        client.retries, client.timeout = 0, 5
        with suppress(KeyboardInterrupt):
            _watch(client, first, max(arguments.interval, _SHORTEST_INTERVAL))


def _look(client: Tidings) -> Snapshot:
    queues = client.queues()
    sends = [
        n for state in ("sending", "paused") for n in client.notifications(state=state, limit=_SENDS_SHOWN)
    ]
    return Snapshot(queues.items, queues.brakes, list(client.providers()), sends[:_SENDS_SHOWN])


def _watch(client: Tidings, now: Snapshot, interval: float) -> None:
    from rich.live import Live
    from rich.text import Text

    seen_at, lines = time.monotonic(), _layout(now, {})
    with _single_keys(), Live(screen=True, auto_refresh=False) as live:
        while True:
            heading = (
                f"Tidings  {client.url}  {client.app or ''}".rstrip() + f"  {time.strftime('%X')}  (q quits)"
            )
            screen = [clean(heading), "", *lines]
            if (hidden := len(screen) - live.console.height + 1) > 1:
                screen[-hidden:] = [f"… {hidden} more lines. `tidings queues` lists every lane."]
            live.update(Text.from_ansi("\n".join(screen), no_wrap=True, overflow="ellipsis"), refresh=True)
            if _asked_to_quit(interval):
                return
            before = {n.id: n.progress.done for n in now.notifications}
            try:
                now = _look(client)
            except (Busy, ConnectionFailed) as error:
                lines = [clean(str(error)), "Trying again."]
                continue
            elapsed, seen_at = time.monotonic() - seen_at, time.monotonic()
            known = (n for n in now.notifications if n.id in before)
            lines = _layout(
                now, {n.id: max(round((n.progress.done - before[n.id]) / elapsed), 0) for n in known}
            )


def _layout(now: Snapshot, rates: dict[str, int]) -> list[str]:
    backlog, oldest = (
        sum(lane.backlog for lane in now.lanes),
        max((lane.age for lane in now.lanes), default=0),
    )
    summary = f"{backlog:,} waiting in {counted(len(now.lanes), 'lane')}"
    summary += f", the oldest for {span(oldest)}." if oldest else "."
    sends = table(
        ["notification", "state", "progress", "per second", "title"],
        ([n.id, State(n.state), layouts.progress(n), rates.get(n.id), n.title] for n in now.notifications),
    )
    lines = [summary if now.lanes else "Nothing is waiting.", *layouts.brakes(now.brakes)]
    for part in (layouts.providers(now.providers), sends, layouts.lanes(now.lanes)):
        lines += ["", *part] if part else []
    return lines


@contextmanager
def _single_keys() -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _asked_to_quit(seconds: float) -> bool:
    ready, _, _ = select.select([sys.stdin] if sys.stdin.isatty() else [], [], [], seconds)
    return bool(ready) and os.read(sys.stdin.fileno(), 1) in (b"q", b"Q", b"")
