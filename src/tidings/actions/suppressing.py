"""The suppression list, as the operator reads and edits it."""

from tidings import clock
from tidings.actions import views
from tidings.audience import suppressions, topics
from tidings.audience.suppressions import Suppression
from tidings.errors import NotFound
from tidings.pipeline.core import Core
from tidings.storage.transaction import Tx

Place = tuple[int, int]

_ALL = 2**31


def page(
    tx: Tx, core: Core, app: int, address: str | None, after: Place | None, limit: int
) -> list[tuple[Place, views.Suppression]]:
    found = suppressions.page(
        tx, app, None if address is None else core.signer.address_key(address), after, limit
    )
    names = {topic.id: topic.key for topic in topics.by_id(tx, [entry.scope for entry in found])}
    return [((entry.address_key, entry.scope), _shown(entry, address, names)) for entry in found]


def _shown(entry: Suppression, address: str | None, topic_names: dict[int, str]) -> views.Suppression:
    category = suppressions.category_of(entry)
    scope = "all" if entry.scope < 0 else "topic" if entry.scope else "topics"
    return views.Suppression(
        address=entry.address or address,
        scope="category" if category else scope,
        topic=topic_names.get(entry.scope),
        category=category,
        reason="unsubscribed" if category else entry.reason,
        created_at=clock.to_datetime(entry.created_at),
    )


def add(tx: Tx, core: Core, app: int, address: str) -> None:
    key = core.signer.address_key(address)
    suppressions.add(tx, [Suppression(app, key, suppressions.EVERYTHING, "address_suppressed", address)])


def lift(tx: Tx, core: Core, app: int, address: str, *, unsubscribes: bool) -> None:
    key = core.signer.address_key(address)
    entries = [e for e in suppressions.page(tx, app, key, None, _ALL) if unsubscribes or e.scope < 0]
    if not entries:
        hint = (
            "" if unsubscribes else " Its unsubscribes, if it has any, are lifted with `unsubscribes=true`."
        )
        raise NotFound(f"That address is not suppressed.{hint}")
    suppressions.lift(tx, [(app, key, entry.scope) for entry in entries])
    suppressions.forget_soft_bounces(tx, app, key)
