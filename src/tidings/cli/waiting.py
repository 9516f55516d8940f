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
# Suppressed deliveries among which a digest is looked for.
_SEARCHED = 1000


def wanted(arguments: Arguments) -> bool:
    return bool(arguments.wait or arguments.timeout is not None)


def follow(client: Tidings, arguments: Arguments, notification: str) -> Notification:
    if arguments.timeout is None:
        client.retries = _RETRIES
    explained = False
    try:
        with progress_bar() as update:

            def show(now: Notification) -> None:
                nonlocal explained
                if not explained and now.count("delayed") and not now.count("queued"):
                    explained = True
                    _explain_delay(client, now)
                remark = f"for {cell(now.send_at)}" if now.state == "scheduled" else layouts.progress(now)
                update(now.state.capitalize(), now.progress.done, now.progress.total or None, remark)

            return client.wait(notification, timeout=arguments.timeout, on_progress=show)
    except WaitTimeout as timeout:
        answer(arguments, timeout.notification, *layouts.notification(timeout.notification))
        raise
    except KeyboardInterrupt:
        note(f"Sending goes on. To stop it: tidings cancel {notification}")
        raise


def _explain_delay(client: Tidings, now: Notification) -> None:
    """The wait may now last for hours."""
    for first in client.deliveries(now.id, status="delayed", limit=1):
        note(
            f"Delayed: {counted(now.count('delayed'), 'delivery')}. "
            f"For {first.user or first.address}: {layouts.why(first)}. Ctrl-C ends only the wait."
        )


def follow_and_show(client: Tidings, arguments: Arguments, notification: str) -> Exit:
    try:
        ended = follow(client, arguments, notification)
    except TidingsError as error:
        if not isinstance(error, WaitTimeout):
            note(f"It is stored, so do not send it again. See: tidings status {notification}")
        raise
    answer(arguments, ended, *layouts.notification(ended))
    return verdict(ended, digest_of(client, ended))


def verdict(ended: Notification, digest: str | None) -> Exit:
    if failed := layouts.failed(ended):
        trouble = f"{counted(failed, 'delivery')} failed"
    elif ended.state == "cancelled" or ended.count("cancelled"):
        trouble = "It was cancelled before it reached everyone"
    elif layouts.reached(ended):
        return Exit.OK
    elif digest:
        note(f"It went into a digest. To follow that: tidings status {digest} --wait")
        return Exit.OK
    else:
        trouble = "It reached nobody"
    worst = next((s for s in ("exhausted", "expired", "undelivered", "suppressed") if ended.count(s)), None)
    note(f"{trouble}." + (f" For the reasons: tidings status {ended.id} --status {worst}" if worst else ""))
    return Exit.INCOMPLETE


def digest_of(client: Tidings, ended: Notification) -> str | None:
    """For one that reached nobody itself, a digest that took its place."""
    if layouts.reached(ended):
        return None
    suppressed = client.deliveries(ended.id, status="suppressed", limit=_SEARCHED)
    return next((each.successor for each in suppressed if each.reason == "digested"), None)
