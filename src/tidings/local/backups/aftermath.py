"""Makes a restored database safe to serve, given that its history went on without it."""

import secrets

from tidings.apps import store as apps
from tidings.inbox import buckets
from tidings.queue import controls
from tidings.storage.transaction import Tx

# Their numbers leave the server: in tokens, links, cursors, event ids or the API's ids.
LEAPING = ("app", "audit", "device", "hook", "job", "key", "link", "position", "product", "topic",
           "tracked_link", "user", "watch")  # fmt: skip
# These rise with the clock by themselves, never leave the database, or mark how far a purge has come.
STAYING = ("notification", "template", "bucket", "click_log", "inbox_floor", "history_purged_to",
           "products_purged_at")  # fmt: skip

# 2026-01-01, before any install.
_ORIGIN = 1_767_225_600_000
# More than any counter is given out at. A user's number then fits the 15 digits of a delivery id until 2089.
_A_MILLISECOND = 500


def past_lost_history(value: int, taken_at: int, now: int) -> int:
    """A number above all that were given out since a counter had this value.

    It is reckoned from the clock, so it is also above what followed an earlier restore, of any backup.
    """
    return max(value, (taken_at - _ORIGIN) * _A_MILLISECOND) + (now - taken_at) * _A_MILLISECOND


def begin_anew(tx: Tx, install: str, taken_at: int, now: int) -> None:
    position = tx.counter("position")
    for name in LEAPING:
        tx.take(name, 0, at_least=past_lost_history(tx.counter(name), taken_at, now))
    buckets.note_leap(tx, position)
    controls.add_brakes(tx, [controls.Brake(app.id) for app in apps.list_apps(tx)])
    # Any of these may have been used or ended since, and each is easily had again.
    for table in ("codes", "console_sessions"):
        tx.run(f"DELETE FROM {table}")
    # Under a new name, so that it shares no keys in Valkey with the install that it came from.
    tx.run("DELETE FROM facts WHERE name IN ('install', 'moved')")
    tx.run(
        "INSERT INTO facts VALUES ('install', :install), (:ancestor, :taken_at)",
        install=secrets.token_hex(4),
        ancestor=_ancestor(install),
        taken_at=str(taken_at),
    )


def goes_on_from(facts: dict[str, str], install: str, taken_at: int) -> bool:
    """Whether the database with these facts has seen all that this backup holds."""
    if "moved" in facts:
        return False
    return facts.get("install") == install or int(facts.get(_ancestor(install), 0)) >= taken_at


def end_tokens(tx: Tx) -> int:
    return tx.run("DELETE FROM tokens")


def _ancestor(install: str) -> str:
    return f"restored from {install}"
