"""How one watch stands to its product. Nothing here touches the database."""

from typing import NamedTuple

from tidings.prices import rules
from tidings.prices.rules import Rule
from tidings.prices.status import PATIENCE, Offer, Status
from tidings.prices.watches import Watch

# These pass by themselves often enough that even a new watch waits before it says so.
_PASSING = ("failed", "no_offer", "no_price")


class Obstacle(NamedTuple):
    """Why a watch cannot alert: a product's state, or `other_currency`."""

    kind: str
    since: int


def heeds(watch: Watch, offer: Offer) -> bool:
    same_currency = watch.currency == offer.currency or (watch.baseline is None and watch.currency is None)
    return same_currency and offer.doubt in (None, watch.trusts)


def settle(watch: Watch, offer: Offer | None, imposed: Rule | None) -> None:
    """Starts it from `offer` if it has no price yet, and sets its threshold by the rule in force."""
    offer = offer if offer and heeds(watch, offer) else None
    if offer and watch.baseline is None:
        watch.baseline, watch.currency = offer.price, offer.currency
    rule = imposed or watch.rule
    threshold = rules.threshold(rule, watch.baseline)
    if threshold != watch.threshold and threshold < (
        rules.units(offer.price) if offer else watch.alerted or 0
    ):
        watch.alerted = None  # The new threshold is yet to be reached.
    watch.threshold, watch.restock = threshold, rule.back_in_stock


def is_due(watch: Watch, offer: Offer) -> bool:
    return (
        offer.available
        and heeds(watch, offer)
        and rules.units(offer.price) <= watch.threshold
        and (watch.alerted is None or watch.alerted >= rules.repeats_from(offer.price))
    )


def obstacle(watch: Watch, status: Status) -> Obstacle | None:
    if status.state == "retired":
        return Obstacle("retired", status.checked_at or 0)
    if status.troubled_since is not None:
        waits_for_stock = status.state == "no_offer" and watch.restock
        return None if waits_for_stock else Obstacle(status.state, status.troubled_since)
    offer = status.offer
    if status.state != "ok" or offer is None or heeds(watch, offer):
        return None
    kind = "other_currency" if offer.doubt in (None, watch.trusts) else "unconfident"
    return Obstacle(kind, status.basis_since or watch.created_at)


def must_tell(watch: Watch, found: Obstacle, now: int) -> bool:
    """Once: at its first check, or else when the obstacle has lasted."""
    if watch.told_at is not None and watch.told_at >= found.since:
        return False
    first_check = watch.baseline is None and watch.told_at is None and found.kind not in _PASSING
    return first_check or found.kind == "retired" or now - found.since >= PATIENCE
