"""`--wait`: follows a notification to its end, and says honestly how that went."""

from tidings.cli import layouts
from tidings.cli.exits import Exit
from tidings.cli.options import Arguments
from tidings.cli.output import answer, cell, counted, note
from tidings.cli.progress import progress_bar
from tidings.client import Tidings, TidingsError, WaitTimeout
from tidings.client.models import Notification

# Enough to sit out a restart of the server.
_RETRIES = 8


def wanted(arguments: Arguments) -> bool:
    return bool(arguments.wait or arguments.timeout is not None)


def follow(client: Tidings, arguments: Arguments, notification: str) -> Notification:
    if arguments.timeout is None:
        client.retries = _RETRIES
    try:
        with progress_bar() as update:

            def show(now: Notification) -> None:
                remark = f"for {cell(now.send_at)}" if now.state == "scheduled" else layouts.progress(now)
                update(now.state.capitalize(), now.progress.done, now.progress.total or None, remark)

            return client.wait(notification, timeout=arguments.timeout, on_progress=show)
    except WaitTimeout as timeout:
        answer(arguments, timeout.notification, *layouts.notification(timeout.notification))
        raise
    except KeyboardInterrupt:
        note(f"Sending goes on. To stop it: tidings cancel {notification}")
        raise


def follow_and_show(client: Tidings, arguments: Arguments, notification: str) -> Exit:
    try:
        ended = follow(client, arguments, notification)
    except TidingsError as error:
        if not isinstance(error, WaitTimeout):
            note(f"It is stored, so do not send it again. See: tidings status {notification}")
        raise
    answer(arguments, ended, *layouts.notification(ended))
    return verdict(ended)


def verdict(ended: Notification) -> Exit:
    if failed := layouts.failed(ended):
        trouble = f"{counted(failed, 'delivery')} failed"
    elif ended.state == "cancelled" or ended.count("cancelled"):
        trouble = "It was cancelled before it reached everyone"
    elif not layouts.reached(ended):
        trouble = "It reached nobody"
    else:
        return Exit.OK
    worst = next((s for s in ("exhausted", "expired", "undelivered", "suppressed") if ended.count(s)), None)
    note(f"{trouble}." + (f" For the reasons: tidings status {ended.id} --status {worst}" if worst else ""))
    return Exit.INCOMPLETE
