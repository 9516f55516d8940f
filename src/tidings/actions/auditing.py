"""Writes and reads the audit log. It holds a user only by number, so it names nobody who was erased."""

import logging
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from tidings import clock
from tidings.apps import audit_log
from tidings.apps import store as apps
from tidings.audience import lookup, topics, users
from tidings.errors import Unavailable
from tidings.pipeline.core import Core
from tidings.storage.transaction import Tx

log = logging.getLogger(__name__)


class Deed(NamedTuple):
    app: int
    secret: str
    via: str
    action: str
    # By the names that the API gives them. Those that may name a person are not stored.
    details: Mapping[str, Any] = {}


class AuditKey(Struct):
    id: str
    name: str | None
    hint: str | None


class AuditEntry(Struct):
    """`action` is a call's `operationId`, or `sign_in`, and `via` is `api` or `console`.

    `key` is null for the operator key of the settings, and `user` once they are erased.
    """

    id: str
    at: datetime
    key: AuditKey | None
    via: str
    action: str
    user: str | None
    details: dict[str, Any]


async def record(core: Core, deed: Deed) -> None:
    """The deed is done and stored, so its caller must hear that even if this fails."""
    try:
        await core.database.write(_record, deed)
    except Unavailable:
        log.warning("not recorded in the audit log", extra={"action": deed.action})


def page(tx: Tx, app: int, with_install: bool, before: int, limit: int) -> list[AuditEntry]:
    found = audit_log.page(tx, [app, audit_log.INSTALL] if with_install else [app], before, limit)
    ids = users.ids_of(tx, [entry.user for entry in found if entry.user])
    return [
        AuditEntry(
            id=str(entry.id),
            at=clock.to_datetime(entry.at),
            key=AuditKey(str(entry.key), entry.key_name, entry.key_hint) if entry.key else None,
            via=entry.via,
            action=entry.action,
            user=ids.get(entry.user or 0),
            details=entry.details,
        )
        for entry in found
    ]


def _record(tx: Tx, deed: Deed) -> None:
    details = dict(deed.details)
    user, address = details.pop("user", None), details.pop("address", None)
    if author := topics.author_of(details.get("topic", "")):
        user, details["topic"] = user or author, topics.followers_of("…")
    person = users.find(tx, deed.app, user) if user else None
    if address:
        person = next(iter(lookup.by_address(tx, deed.app, address, 1)), None)
    key = audit_log.key_with(tx, apps.digest(deed.secret))
    audit_log.add(tx, deed.app, key, deed.via, deed.action, person.number if person else None, details)
